// Fetches and starts the page or a `Viewer`. This is a classic script, which cannot import anything: app/web_files.py
// pastes it into Gradio's `js_on_load` and into the page's head.

/**
 * Starts the module `entry`. The page's head may have fetched it already, while Gradio's own scripts were on their way.
 * @param {string} entry
 * @param {import("./viewer/gradio-component.js").Gradio} gradio
 */
// biome-ignore lint/correctness/noUnusedVariables: web_files.py adds the call
async function loadComponent(entry, gradio) {
  const message = document.createElement("p");
  gradio.element.append(message);

  async function connect() {
    let connection = await gradio.server.connect(null);
    while (!connection) {
      message.textContent = "The server cannot be reached. Trying again…";
      await new Promise((resolve) => setTimeout(resolve, 2000));
      connection = await gradio.server.connect(null);
    }
    return connection;
  }

  const early = Reflect.get(window, `vitdemo/${entry}`);
  Reflect.deleteProperty(window, `vitdemo/${entry}`);
  try {
    const { module, style, api, setup } = (await early) ?? (await fetchComponent(entry, await connect()));
    document.head.append(Object.assign(document.createElement("style"), { textContent: style }));
    message.remove();
    module.start(gradio, api, await setup);
  } catch (error) {
    if (await areBlobScriptsForbidden()) {
      message.textContent =
        "The page cannot start: this site’s Content-Security-Policy must allow blob: in script-src.";
      return;
    }
    message.textContent = "The page’s scripts did not arrive. Reload the page.";
    throw error;
  }
}

/** Returns whether even an empty module fails to load, which only a Content-Security-Policy can cause. */
function areBlobScriptsForbidden() {
  return import(URL.createObjectURL(new Blob([], { type: "text/javascript" }))).then(
    () => false,
    () => true,
  );
}

/**
 * Starts the fetch from the page's head. If that fails, as it does before a login, `loadComponent` fetches again.
 * @param {string} entry @param {{ api: string, bundle: string }} files
 */
// biome-ignore lint/correctness/noUnusedVariables: web_files.py adds the call
function fetchEarly(entry, files) {
  const setup = fetch(`${files.api}/setup`).then((response) => (response.ok ? response.json() : Promise.reject()));
  const both = Promise.all([fetchComponent(entry, { files, setup }), setup]);
  Reflect.set(
    window,
    `vitdemo/${entry}`,
    both.then(
      ([component]) => component,
      () => null,
    ),
  );
}

/** @param {string} entry @param {{ files: { api: string, bundle: string }, setup: unknown }} connection */
async function fetchComponent(entry, { files, setup }) {
  // Behind a proxy the server may not know its own address, so this resolves it against the page's, as Gradio does.
  const api = new URL(`${files.api}/`, document.baseURI).href;
  const sources = await (await fetch(api + files.bundle)).json();
  const styles = Object.keys(sources).filter((path) => path.endsWith(".css"));
  const module = await importFromSources(entry, sources);
  return { module, style: styles.map((path) => sources[path]).join(""), api, setup };
}
