// Lists the ways to draw a map over its picture, as in Python's `View`.
/** @type {{ look: NonNullable<import("../wire.js").View["look"]>, text: string, title: string }[]} */
export const LOOKS = [
  { look: "heat", text: "Heat", title: "The map is drawn in colour over a grey photo." },
  { look: "spotlight", text: "Spotlight", title: "The photo is lit where the map’s values are high." },
  { look: "photo", text: "Photo", title: "The photo is shown without a map." },
];
