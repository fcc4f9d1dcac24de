// While the scene is live, each result on screen is followed by the camera's newest frame.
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
  /** @type {PictureUpload | null} It travels to the server while the frame before is explained. */
  let ahead = null;
  let isNextFrameDue = false;

  /** A new picture, with none of the last one's edits or choices. */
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
    if (shape() !== filmed.shape) return begin(); // the phone was turned, so the grid is another
    sendFrameAhead();
    if (!ahead) return;
    pictures.replace(filmed.picture, ahead);
    ahead = null;
    store.go({ frame: store.scene.frame + 1 });
    requestAnimationFrame(() => setTimeout(sendFrameAhead));
  }

  toggle.onclick = async (event) => {
    if (event.detail > 1) return; // a double click would take a photo at once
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
    else camera.stop(); // the visitor has moved on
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
      requestAnimationFrame(nextFrame); // which waits until the page is seen again
    else setTimeout(nextFrame);
  };
}
