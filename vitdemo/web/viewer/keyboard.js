// Passes key presses to the page, unless the focused control needs them.

/**
 * Calls `handler` for each key that is not meant for the control that has the focus. The handler returns whether it
 * used the key.
 * @param {HTMLElement} root
 * @param {boolean} isWholePage If it is false, keys count only while the focus is inside `root`.
 * @param {(event: KeyboardEvent) => boolean} handler
 */
export function followKeys(root, isWholePage, handler) {
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.altKey || event.defaultPrevented || isForControl(event)) return;
    if (handler(event)) event.preventDefault();
  }
  (isWholePage ? document.documentElement : root).addEventListener("keydown", onKey);

  // A control that was used with the pointer gives the focus back, so that Space plays and does not press it again.
  let isByPointer = false;
  root.tabIndex = -1;
  for (const type of ["pointerdown", "keydown"]) {
    root.addEventListener(type, () => {
      isByPointer = type === "pointerdown";
    });
  }
  for (const [type, controls] of Object.entries({ click: "button, summary, [type=checkbox]", change: "select" })) {
    root.addEventListener(type, () => {
      const focused = document.activeElement;
      if (isByPointer && focused?.matches(controls) && !focused.closest("dialog")) root.focus({ preventScroll: true });
    });
  }
}

/** Returns whether the focused control uses this key itself. @param {KeyboardEvent} event */
function isForControl({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (key.startsWith("Page") && target.closest(".on-stage-now")) return false; // A presenter's clicker always works.
  if (target.closest("dialog:modal, select, textarea, input:not([type=checkbox], [type=range])")) return true;
  if (target.matches("[type=range]")) return /^(Arrow|Page|Home|End)/.test(key);
  return target.matches("button, input, summary") && (key === " " || key === "Enter");
}
