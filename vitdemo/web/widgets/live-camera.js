// Runs the live camera: each time a result is on the screen, the camera's newest frame becomes the picture.
import { Camera } from "../pictures/camera.js";
import { press, setText } from "../viewer/dom.js";

/** @import { PictureUpload } from "../pictures/pictures.js" */

/**
 * Returns the function to call whenever the scene's result is on screen.
 * @param {import("../scene/store.js").Store} store @param {HTMLButtonElement} toggle
 */
export function liveCamera(store, toggle) {
  const { pictures } = store;
  const camera = new Camera(() => store.go({ live: false }));
  const shape = () => camera.video.videoWidth / camera.video.videoHeight;
  let filmed = { picture: "", shape: 1 };
  /** @type {PictureUpload | null} The next frame, which is uploaded while the current one is explained. */
  let ahead = null;
  let isNextFrameDue = false;

  /** Starts filming as a new picture, without the previous picture's edits or choices. */
  function begin() {
    const file = camera.frame();
    if (!file) return;
    dropFrameAhead();
    filmed = { picture: pictures.add(file), shape: shape() };
    store.go({ picture: filmed.picture, live: true });
  }

  function sendFrameAhead() {
    const file = ahead ? null : camera.frame();
    if (file) ahead = pictures.sendAhead(file);
  }

  function dropFrameAhead() {
    ahead?.forget();
    ahead = null;
  }

  function nextFrame() {
    isNextFrameDue = false;
    if (!store.scene.live) return;
    if (shape() !== filmed.shape) return begin(); // The phone was turned, so the grid has changed.
    sendFrameAhead();
    if (!ahead) return;
    pictures.replace(filmed.picture, ahead);
    ahead = null;
    store.go({ frame: store.scene.frame + 1 });
    requestAnimationFrame(() => setTimeout(sendFrameAhead));
  }

  toggle.onclick = async (event) => {
    if (event.detail > 1) return; // A double click would take a photo at once.
    if (store.scene.live) {
      pictures.keepInGallery(filmed.picture, "Camera photo");
      return store.go({ live: false });
    }
    const { picture, tab } = store.scene;
    toggle.setAttribute("aria-busy", "true");
    const hasStarted = await camera.start();
    toggle.setAttribute("aria-busy", String(camera.isStarting));
    if (!hasStarted) return;
    if (store.scene.picture === picture && store.scene.tab === tab) begin();
    else camera.stop(); // The visitor has moved on while the camera started.
  };

  let wasLive = false;
  store.subscribe(() => {
    const { live } = store.scene;
    if (wasLive && !live) {
      camera.stop();
      dropFrameAhead();
      pictures.save(filmed.picture);
    }
    wasLive = live;
    press(toggle, live);
    setText(toggle, live ? "Take this photo" : "Live camera");
  });

  return () => {
    if (!store.scene.live || isNextFrameDue) return;
    isNextFrameDue = true;
    if (document.hidden)
      requestAnimationFrame(nextFrame); // This waits until the page is visible again.
    else setTimeout(nextFrame);
  };
}
