// Shows the credit for an example photo whose licence requires one, for as long as that photo is on the screen.
import { shownKind } from "../scene/catalogue.js";
import { same } from "../scene/values.js";
import { element } from "../viewer/dom.js";

/** @param {import("../scene/store.js").Store} store */
export function creditLine(store) {
  const line = element("p", { class: "photo-credit", hidden: true });
  /** @type {string[]} */
  let credited = [];
  store.subscribe(() => {
    const { tab, picture, second } = store.scene;
    const onShow =
      tab === "train" ? [] : [picture, tab === "explore" && shownKind(store).takes_second_picture && second];
    const names = Object.keys(store.setup.credits).filter((name) => onShow.includes(name));
    if (same(names, credited)) return;
    credited = names;
    const links = names.map((name) => {
      const { text, licence_url } = store.setup.credits[name];
      return element("a", { href: licence_url, target: "_blank", rel: "license noopener" }, text);
    });
    line.replaceChildren(...links);
    line.hidden = !names.length;
  });
  return line;
}
