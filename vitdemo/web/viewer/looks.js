// Lists the ways to draw a map over its picture, as in Python's `View`.
/** @type {{ look: NonNullable<import("../wire.js").View["look"]>, text: string, title: string }[]} */
export const LOOKS = [
  { look: "heat", text: "Heat", title: "The map in colour, over the photo in grey" },
  { look: "spotlight", text: "Spotlight", title: "The photo, lit where the map is strong" },
  { look: "photo", text: "Photo", title: "The photo alone" },
];
