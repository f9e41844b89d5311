// Reads a page for the crawler. See content in page.go.

const MAX_LINKS = 50000;

/**
 * Adds the links of a document, of its open shadow trees and of the frames that it can read.
 * @param {Document | ShadowRoot} root
 * @param {Set<string>} links
 */
function collectLinks(root, links) {
  for (const element of root.querySelectorAll("*")) {
    const inner =
      element.shadowRoot ?? (element.matches("iframe, frame") && /** @type {any} */ (element).contentDocument);
    if (inner) collectLinks(inner, links);
    const href =
      /^(a|area)$/.test(element.localName) && (element.getAttribute("href") ?? element.getAttribute("xlink:href"));
    const url = typeof href === "string" && links.size < MAX_LINKS && URL.parse(href, element.baseURI);
    if (url && /^https?:$/.test(url.protocol)) links.add(url.origin + url.pathname + url.search);
  }
  return links;
}

function readContent() {
  const [navigation] = performance.getEntriesByType("navigation");
  return {
    url: (navigation?.name ?? location.href).split("#")[0],
    links: [...collectLinks(document, new Set())],
  };
}
