// Lists the pages of a review, which the app and the report share.
const CUES = { value: "cues", text: "Cues", title: "See what the model’s answers for a class depend on." };
const CHANGES = { value: "cues", text: "Changes", title: "See how grey, blur and other changes move the error." };

/** @param {boolean} isRegressor Cues need classes, so a regressor has only the changes. */
export const pagesOf = (isRegressor) => [
  { value: "mistakes", text: "Mistakes", title: "See which pictures the model gets wrong." },
  isRegressor ? CHANGES : CUES,
  { value: "similar", text: "Similar", title: "See the training pictures that are most like a mistake." },
  { value: "labels", text: "Labels", title: "See the training pictures whose labels are doubtful." },
  { value: "comparison", text: "Before/after", title: "See which pictures this model fixed or broke." },
];
