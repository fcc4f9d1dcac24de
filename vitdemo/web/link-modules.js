// Links ES modules from their source text, so that all of them can arrive in one request or sit in one HTML file.
// This is a classic script. Python pastes it in front of load.js and into every exported page.

/**
 * Imports one module, together with all the modules that it imports.
 * @param {string} entry
 * @param {Record<string, string>} sources The text of each module, by its path in web/.
 */
// biome-ignore lint/correctness/noUnusedVariables: The script that follows this one calls it.
function importFromSources(entry, sources) {
  /** @type {Record<string, string>} */
  const urls = {};

  /**
   * Returns a blob URL for a module, in which each relative import is a blob URL too.
   * @param {string} path @returns {string}
   */
  function link(path) {
    if (urls[path]) return urls[path];
    const linked = sources[path].replace(/ from "(\.[^"]+)";/g, (_, relative) => {
      const imported = new URL(relative, `file:///${path}`).pathname.slice(1);
      return ` from "${link(imported)}";`;
    });
    const blob = new Blob([`${linked}//# sourceURL=vitdemo/${path}`], { type: "text/javascript" });
    urls[path] = URL.createObjectURL(blob);
    return urls[path];
  }

  return import(link(entry));
}
