// On Spaces the page stands in a frame that is as tall as its content, and the outer page scrolls. Whatever is fixed to
// the frame's top or bottom is then off the screen. This module measures the part of the frame that is on the screen,
// and gives it to the styles as --hidden-above, --hidden-below and --screen-height.
import { element } from "../viewer/dom.js";

// An observer reports only when the visible share of an element changes. So the frame is covered with strips, of which
// the first and the last visible ones keep changing while the outer page scrolls.
const STRIPS = 16;
const STEPS_IN_A_STRIP = 32;
const SHARE_BESIDE_THE_TOOLBARS = 0.85; // of a phone's screen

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
    observer.disconnect(); // observing again reports every strip afresh
    for (const strip of strips) observer.observe(strip);
    const sides = [screen.width, screen.height]; // Safari does not swap them when the phone is turned
    const isLandscape = screen.orientation?.type.startsWith("landscape") ?? sides[0] > sides[1]; // some WebKits lack it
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
