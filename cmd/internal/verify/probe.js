// What a trial asks of a replayed page.

const MAX_MEASURED = 3000;
const LAYOUT_PROPERTIES = "display position float margin padding border-width background-color max-width".split(" ");
/** An image whose size is unknown is tried at that of a photograph, unless it seems to be an icon. */
const [PHOTO_WIDTH, PHOTO_HEIGHT, ICON_SIZE] = [1200, 675, 24];
const ICON_WORDS = /icon|logo|sprite|avatar|badge|bullet|spacer|pixel|emoji|arrow|beacon/i;

/** What this world keeps from one call to the next. A new document has nothing in it. */
const memory = /** @type {{ isWaiting?: boolean, stopWatching?: () => void }} */ (globalThis);

function loadedFrom() {
  return (performance.getEntriesByType("navigation")[0]?.name ?? location.href).split("#")[0];
}

/** Watches for a change from the next click or key on, so that moving there does not count. */
function watchResponse() {
  memory.stopWatching?.();
  const listening = new AbortController();
  const observer = new MutationObserver(() => (memory.isWaiting = false));
  const observe = () =>
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  for (const type of ["click", "keydown", "input"])
    addEventListener(type, observe, { capture: true, signal: listening.signal });
  memory.isWaiting = true;
  memory.stopWatching = () => {
    listening.abort();
    observer.disconnect();
  };
}

function hasResponded() {
  return !memory.isWaiting;
}

/**
 * Returns the box that a broken image would have had, by giving it a size and seeing what the styles make of that.
 * @param {HTMLImageElement} image
 */
function intendedBox(image) {
  const names = ["width", "height", "alt"];
  const before = names.map((name) => image.getAttribute(name));
  const [width, height] = before.map((value) => Number.parseFloat(value ?? "") || 0);
  const ratio = PHOTO_WIDTH / PHOTO_HEIGHT;
  if (!width) image.setAttribute("width", `${height * ratio || PHOTO_WIDTH}`);
  if (!height) image.setAttribute("height", `${width / ratio || PHOTO_HEIGHT}`);
  image.removeAttribute("alt");
  const box = image.getBoundingClientRect();
  const room = image.parentElement?.closest(":not(a, span, picture)")?.clientWidth ?? innerWidth;
  names.forEach((name, i) => (before[i] === null ? image.removeAttribute(name) : image.setAttribute(name, before[i])));
  if (width || height) return box;

  const [widthIsFree, heightIsFree] = [box.width >= 0.8 * Math.min(PHOTO_WIDTH, room), box.height === PHOTO_HEIGHT];
  const isInText = [...(image.parentElement?.childNodes ?? [])].some(
    (node) => node instanceof Text && node.data.trim(),
  );
  const seemsIcon =
    ICON_WORDS.test(`${image.currentSrc} ${image.className} ${image.id}`) ||
    (isInText && image.parentElement !== document.body);
  if (widthIsFree && seemsIcon) return new DOMRect(box.x, box.y, ICON_SIZE, ICON_SIZE);
  return new DOMRect(box.x, box.y, Math.min(box.width, box.height * 4), heightIsFree ? box.width / ratio : box.height);
}

/**
 * Yields the elements of a document, of its open shadow trees and of the frames that it can read, each with its frame's offset.
 * @param {Document | ShadowRoot} root
 * @returns {Generator<[any, number, number]>}
 */
function* allElements(root, left = scrollX, top = scrollY) {
  for (const element of /** @type {Iterable<any>} */ (root.querySelectorAll("*"))) {
    yield [element, left, top];
    if (element.shadowRoot) yield* allElements(element.shadowRoot, left, top);
    const box = element.contentDocument && element.getBoundingClientRect();
    if (box) yield* allElements(element.contentDocument, left + box.left, top + box.top);
  }
}

/** @param {any} element */
function resourcesOf(element) {
  const isEmbedded = element.matches("img, video, iframe, frame, embed, object, input[type=image]");
  const own = isEmbedded
    ? [element.currentSrc || element.src || element.data || element.querySelector("source")?.src, element.poster]
    : [];
  const backgrounds = [...getComputedStyle(element).backgroundImage.matchAll(/url\("([^"]+)"\)/g)].map(
    (found) => found[1],
  );
  return [...own, ...backgrounds].filter((url) => /^https?:/.test(url));
}

/** Turns the style sheets off for a moment, to see how much of the page they lay out. */
function unstyledShare() {
  const all = [...document.querySelectorAll("body *:not(script, style, br, link, svg *)")];
  const sample = all.filter((_, i) => i % Math.ceil(all.length / 500) === 0);
  const signatures = () =>
    sample.map((element) => LAYOUT_PROPERTIES.map((name) => getComputedStyle(element).getPropertyValue(name)).join());
  const sheets = [...document.styleSheets, ...document.adoptedStyleSheets].filter((sheet) => !sheet.disabled);
  const styled = signatures();
  for (const sheet of sheets) sheet.disabled = true;
  const plain = signatures();
  for (const sheet of sheets) sheet.disabled = false;
  return sample.length ? styled.filter((signature, i) => signature === plain[i]).length / sample.length : 1;
}

/** See layout in damage.go. */
function measureLayout() {
  /** @type {object[]} */
  const boxes = [];
  for (const [element, left, top] of allElements(document)) {
    const urls = boxes.length < MAX_MEASURED ? resourcesOf(element) : [];
    if (!urls.length || !element.checkVisibility({ visibilityProperty: true })) continue;
    const box =
      element.localName === "img" && !element.naturalWidth ? intendedBox(element) : element.getBoundingClientRect();
    const [x, y] = [(left + box.left) / innerWidth, (top + box.top) / innerHeight];
    for (const url of urls) boxes.push({ url, x, y, width: box.width / innerWidth, height: box.height / innerHeight });
  }
  const links = [...document.querySelectorAll("link")];
  return {
    boxes,
    icons: links.filter((link) => /icon/i.test(link.rel)).map((link) => link.href),
    idleSheets: links
      .filter((link) => /alternate/i.test(link.rel) || !matchMedia(link.media).matches)
      .map((link) => link.href),
    unstyled: unstyledShare(),
  };
}
