// What a driver does inside a page. See Tab.Call in tab.go.

/**
 * See Step in the inject package. In a steps file, a path has one selector, or there is only a label.
 * @typedef {object} Step
 * @property {string} action
 * @property {string[]} [path]
 * @property {string} [tag]
 * @property {string} [label]
 * @property {number} [x]
 * @property {number} [y]
 * @property {number} [top]
 * @property {string} [value]
 */

const MAX_TEXT_SIZE = 2 << 20;
/** The most screens that one scroll passes through. */
const MAX_SCREENS = 100;
/** Marks of lazy loaders, which often look only once scrolling has paused. */
const LAZY = "[data-src], [data-srcset], [data-original], [data-lazy-src], [data-bg], [class*=lazy]";

/** @param {number} time */
const after = (time) => new Promise((resolve) => setTimeout(resolve, time));
/** Observers have run once a frame is over. */
const nextFrame = () => Promise.race([new Promise(requestAnimationFrame), after(200)]).then(() => after(0));

/** Gives a number that tells this document from the next. */
async function whenLoaded() {
  if (document.readyState !== "complete") await new Promise((resolve) => addEventListener("load", resolve));
  return performance.timeOrigin;
}

function shownText() {
  return (document.body?.innerText ?? "").slice(0, MAX_TEXT_SIZE);
}

/** @param {string} selector */
function isSelector(selector) {
  try {
    return document.querySelector(selector) !== undefined;
  } catch {
    return false;
  }
}

/** @param {Element} element */
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
/** @param {Element} element */
const labelOf = (element) =>
  (
    element.getAttribute("aria-label") ??
    (element.matches("input") ? element.getAttribute("value") : element.textContent) ??
    ""
  )
    .replace(/\s+/g, " ")
    .trim();

/**
 * Finds a step's element by its path, or by its label if that names exactly one other.
 * @param {Step} step
 * @returns {Element | undefined}
 */
function elementOf({ path = [], tag, label }) {
  /** @type {ParentNode | null | undefined} */
  let root = document;
  for (const host of path.slice(0, -1)) root = root?.querySelector(host)?.shadowRoot;
  const byPath = path.length ? [...(root?.querySelectorAll(path[path.length - 1]) ?? [])] : [];
  const found = byPath.find(isShown) ?? byPath[0];
  if (!label || (found && labelOf(found) === label)) return found;
  const named = [...(root?.querySelectorAll(tag ? CSS.escape(tag) : "body *") ?? [])].filter(
    (element) => labelOf(element).toLowerCase() === label.toLowerCase(),
  );
  if (tag) return named.length === 1 ? named[0] : found;
  return named.find((element) => isShown(element) && !named.some((other) => other.parentElement === element));
}

/**
 * Returns a point of an element that a pointer would hit, if there is one.
 * @param {Element} element
 * @param {number} x
 * @param {number} y
 */
function reachablePoint(element, x, y) {
  const root = /** @type {Document} */ (element.getRootNode());
  const { offsetLeft, offsetTop, width, height } = /** @type {VisualViewport} */ (visualViewport);
  // A link that wraps has a box for each line.
  const points = [
    { box: element.getBoundingClientRect(), x, y },
    ...[...element.getClientRects()].map((box) => ({ box, x: 0.5, y: 0.5 })),
  ].map(({ box, x, y }) => ({ x: box.left + x * box.width, y: box.top + y * box.height }));
  return points
    .filter(({ x, y }) => element.contains(root.elementFromPoint(x, y)))
    .map(({ x, y }) => ({ x: x - offsetLeft, y: y - offsetTop }))
    .find(({ x, y }) => x >= 0 && y >= 0 && x < width && y < height);
}

/**
 * See aim in perform.go.
 * @param {Step} step
 */
async function aimAt(step) {
  const { tag } = step;
  const element = elementOf(step);
  if (!element) return { obstacle: "it is not on the page" };
  if (!isShown(element)) {
    let opener = element.parentElement;
    while (opener && !isShown(opener)) opener = opener.parentElement;
    return { obstacle: "it is hidden", exists: true, ...(opener && reachablePoint(opener, 0.5, 0.5)) };
  }
  if (step.action !== "click" && step.action !== "hover") return { exists: true };
  const reach = () => reachablePoint(element, step.x ?? 0.5, step.y ?? 0.5);
  if (!reach()) {
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    await nextFrame();
  }
  const point = reach();
  if (!point) return { exists: true, obstacle: "something covers it" };
  // In another layout, a point of a mere container may lie on a control inside it.
  const root = /** @type {Document} */ (element.getRootNode());
  const hit = root.elementFromPoint(
    point.x + (visualViewport?.offsetLeft ?? 0),
    point.y + (visualViewport?.offsetTop ?? 0),
  );
  return { exists: true, ...point, byScript: !!tag && hit !== element && !element.matches("a, button, summary") };
}

/**
 * Does by script what a pointer cannot.
 * @param {Step} step
 */
async function operate(step) {
  const element = /** @type {any} */ (elementOf(step));
  if (!element) return;
  /**
   * The shim tells causes by their stacks, so none of this script may be under a handler.
   * @param {string[]} types
   */
  const fire = (...types) => {
    for (const type of types) {
      setTimeout(
        element.dispatchEvent.bind(element, new MouseEvent(type, { bubbles: true, composed: true, cancelable: true })),
      );
    }
    return after(0);
  };
  if (step.action === "hover") return fire("mouseover", "mouseenter");
  if (step.action === "click") return fire("mousedown", "mouseup", "click");
  element.focus();
  if (step.action === "choose") {
    element.selectedIndex = Number(step.value);
    await fire("input", "change");
  } else if (step.action === "type") {
    document.execCommand("selectAll");
    setTimeout(document.execCommand.bind(document, step.value ? "insertText" : "delete", false, step.value));
    await after(0);
  }
}

/**
 * Scrolls a screen at a time, so that what is lazy loads on the way.
 * @param {Element} box
 * @param {number} top
 */
async function scrollBox(box, top) {
  const start = box.scrollTop;
  const lazy = [...document.querySelectorAll(LAZY)];
  for (let screens = 1; Math.abs(top - box.scrollTop) >= 1; screens++) {
    const from = box.scrollTop;
    const stride = screens < MAX_SCREENS ? Math.min(box.clientHeight, innerHeight) : Infinity;
    box.scrollTo({ top: from + Math.max(-stride, Math.min(top - from, stride)), behavior: "instant" });
    if (box.scrollTop === from) break;
    await nextFrame();
    if (lazy.some((element) => Math.abs(element.getBoundingClientRect().top - innerHeight / 2) < innerHeight / 2))
      await after(250);
    if (screens === MAX_SCREENS) break;
  }
  return box.scrollTop !== start;
}

/** @param {Element} box */
const scrollRange = (box) => box.scrollHeight - box.clientHeight;

/** The page itself, or in an application that does not scroll, its main pane. */
function mainBox() {
  const page = document.scrollingElement ?? document.documentElement;
  let box = scrollRange(page) > 0 ? null : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  while (box && !(scrollRange(box) > 0 && /auto|scroll/.test(getComputedStyle(box).overflowY))) box = box.parentElement;
  return box ?? page;
}

/** Reports whether there was anywhere to go. */
function scrollToEnd() {
  const box = mainBox();
  return scrollBox(box, scrollRange(box));
}

/**
 * @param {Step} step
 * @param {boolean} byFraction
 */
async function scrollAsIn(step, byFraction) {
  const box = step.path ? elementOf(step) : mainBox();
  if (!box) return;
  box.scrollTo({ left: (step.x ?? 0) * (box.scrollWidth - box.clientWidth), behavior: "instant" });
  await scrollBox(box, byFraction ? (step.y ?? 0) * scrollRange(box) : (step.top ?? 0));
}
