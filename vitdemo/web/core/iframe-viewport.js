// Measures which part of the page is on the screen when it is in an iframe, and tells the styles through
// --hidden-above, --hidden-below and --screen-height. On Hugging Face Spaces the iframe is as tall as its content and
// the outer page scrolls, so anything that is fixed to the iframe's top or bottom would be out of sight.
import { element } from "../viewer/dom.js";

// An observer reports only when the visible share of an element changes. So the frame is covered with strips, of which
// the first and the last visible ones keep changing while the outer page scrolls.
const STRIPS = 16;
const STEPS_IN_A_STRIP = 32;
const SHARE_BESIDE_THE_TOOLBARS = 0.85; // A phone's toolbars leave about this share of its screen.

export function followVisiblePart() {
  if (parent === window) return;
  const strips = Array.from({ length: STRIPS }, () => element("div", { style: "flex: 1" }));
  const style = "position: fixed; inset: 0; display: flex; flex-direction: column; visibility: hidden";
  document.body.append(element("div", { style }, strips));

  /** @type {Map<Element, DOMRectReadOnly>} */
  const visible = new Map();
  const threshold = Array.from({ length: STEPS_IN_A_STRIP + 1 }, (_, step) => step / STEPS_IN_A_STRIP);
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, intersectionRect } of entries) visible.set(target, intersectionRect);
      const parts = [...visible.values()].filter(({ height }) => height > 0);
      if (!parts.length) return;
      setPixels("--hidden-above", Math.min(...parts.map(({ top }) => top)));
      setPixels("--hidden-below", innerHeight - Math.max(...parts.map(({ bottom }) => bottom)));
    },
    { threshold },
  );

  function measure() {
    observer.disconnect(); // Observing again makes it report every strip.
    for (const strip of strips) observer.observe(strip);
    const sides = [screen.width, screen.height]; // Safari does not swap them when the phone is turned.
    // Some versions of WebKit have no `screen.orientation`.
    const isLandscape = screen.orientation?.type.startsWith("landscape") ?? sides[0] > sides[1];
    const height = isLandscape ? Math.min(...sides) : Math.max(...sides);
    setPixels("--screen-height", SHARE_BESIDE_THE_TOOLBARS * height);
  }
  addEventListener("resize", measure);
  measure();
}

/** @param {string} name @param {number} pixels */
function setPixels(name, pixels) {
  document.documentElement.style.setProperty(name, `${Math.max(0, Math.round(pixels))}px`);
}
