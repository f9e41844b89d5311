// Shows the mode, and a replayed page's annotations, where the page cannot read them: in a closed
// shadow tree of its body, which adds no node and no mutation. The page may patch any
// prototype later, so whatever touches the tree or the proxy's answer is bound here first.
(() => {
  const tag = document.currentScript;
  const token = tag?.getAttribute("data-token");
  tag?.remove();
  if (top !== window || !token) return;

  /**
   * See Badge and Comment in badge.go.
   * @typedef {{ text: string, isLabel: boolean, exact: string, prefix: string, suffix: string }} Note
   * @typedef {{ mode: string, text: string, isStale: boolean, reload: boolean, comments: Note[] }} Badge
   */

  const { apply } = Reflect;
  /** @type {(owner: object, name: string) => (self: any, ...args: any[]) => any} */
  const bound = (owner, name) => {
    const { value, get, set } = Object.getOwnPropertyDescriptor(owner, name) ?? {};
    return (self, ...args) => apply(value ?? (args.length ? set : get), self, args);
  };
  const [create, attach] = [bound(Document.prototype, "createElement"), bound(Element.prototype, "attachShadow")];
  const [append, setAttribute] = [bound(Node.prototype, "appendChild"), bound(Element.prototype, "setAttribute")];
  const [setText, showPopover] = [bound(Node.prototype, "textContent"), bound(HTMLElement.prototype, "showPopover")];
  const [styleOf, setStyle] = [bound(HTMLElement.prototype, "style"), bound(CSSStyleDeclaration.prototype, "cssText")];
  const [adopt, on] = [
    bound(ShadowRoot.prototype, "adoptedStyleSheets"),
    bound(EventTarget.prototype, "addEventListener"),
  ];
  const [open, send, abort, textOf, statusOf] = ["open", "send", "abort", "responseText", "status"].map((name) =>
    bound(XMLHttpRequest.prototype, name),
  );
  const [Request, { parse }, slice] = [XMLHttpRequest, JSON, bound(String.prototype, "slice")];
  const [later, repeat] = [setTimeout.bind(window), setInterval.bind(window)];
  const VERSION_SIZE = 12;

  // Words are drawn from attributes, so that selecting or finding text never meets them.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    slot { all: inherit; display: contents }
    div { all: initial; position: fixed; inset: 0; z-index: 2147483647; pointer-events: none; font: 13px/1.4 system-ui, sans-serif }
    [data-text]::after { content: attr(data-text); white-space: pre-wrap; overflow-wrap: anywhere }
    aside { position: absolute; left: 10px; bottom: 10px; max-width: min(24em, 85vw); color: #fff; direction: ltr }
    p { display: table; margin: 6px 0 0; padding: 3px 11px; border-radius: 13px; background: #1f5fbf; box-shadow: 0 0 0 1px #fff9; font-weight: 600 }
    p[data-mode=record] { background: #c0261c } p[data-mode=pause] { background: #4a5361 } p[data-mode=patch] { background: #7a3fb0 }
    p[data-mode=stale] { background: #8a5200 }
    details { padding: 6px 11px; max-height: 50vh; overflow: auto; border-radius: 8px; background: #fff8dc; color: #222; pointer-events: auto;
      box-shadow: 0 1px 6px #0006 }
    summary { cursor: pointer; font-weight: 600 } q, span { display: block } q { color: #555; font-style: italic; quotes: none }
    section { margin-top: 6px; padding-top: 6px; border-top: 1px solid #d9cc94 }
    mark { position: absolute; background: #ffd60055; border-bottom: 2px solid #d9a400 }
    @media print { div { display: none } }`);

  /** @type {(parent: any, name: string, text?: string) => any} */
  const add = (parent, name, text) => {
    const element = create(document, name);
    if (text) setAttribute(element, "data-text", text);
    return parent ? append(parent, element) : element;
  };
  const layer = add(null, "div");
  const [marks, corner] = [add(layer, "span"), add(layer, "aside")];
  setAttribute(layer, "popover", "manual");

  /** @type {HTMLElement | undefined} */
  let host;
  /** @type {ShadowRoot | undefined} */
  let root;

  function mount() {
    if (!document.body || document.body === host) return;
    [host, root] = [document.body, undefined];
    try {
      root = attach(host, { __proto__: null, mode: "closed" });
      add(root, "slot");
      append(root, layer);
      adopt(root, { __proto__: null, [Symbol.iterator]: () => onlySheet() });
      showPopover(layer);
    } catch {
      // A frameset can have no shadow tree, and a page's own is left alone.
    }
  }
  function onlySheet() {
    let done = false;
    return { next: () => ({ value: sheet, done: done || !(done = true) }) };
  }

  // A page that wants its body's shadow tree gets it, and goes without a badge.
  const attachShadow = new Proxy(Element.prototype.attachShadow, {
    apply(native, self, args) {
      if (self !== host || !root) return apply(native, self, args);
      const given = root;
      setText(given, "");
      adopt(given, []);
      root = undefined;
      if (args[0]?.mode === "open") Object.defineProperty(self, "shadowRoot", { value: given });
      return given;
    },
  });
  Object.defineProperty(Element.prototype, "attachShadow", { value: attachShadow });

  /** @type {Note[]} */
  let notes = [];
  /** @type {Range[]} */
  let ranges = [];

  /** Finds each note's text, leaving aside white space, which the archive's text and the page's differ in. */
  function anchor() {
    ranges = [];
    if (!host || !notes.length) return;
    /** @type {{ node: Text, start: number }[]} */
    const pieces = [];
    let whole = "";
    /** @param {string} text */
    const squeezed = (text) => text.replace(/\s/g, "").toLowerCase();
    for (const walker = document.createTreeWalker(host, NodeFilter.SHOW_TEXT); walker.nextNode();) {
      const node = /** @type {Text} */ (walker.currentNode);
      if (node.parentElement?.closest("script, style, noscript")) continue;
      pieces.push({ node, start: whole.length });
      whole += squeezed(node.data);
    }
    /** @type {(at: number) => [Text, number]} */
    const place = (at) => {
      const { node, start } = pieces.filter((piece) => piece.start <= at).pop() ?? pieces[0];
      return [node, [...node.data.matchAll(/\S/g)][at - start]?.index ?? node.length - 1];
    };
    for (let i = 0; i < notes.length; i++) {
      const [exact, prefix, suffix] = [notes[i].exact, notes[i].prefix, notes[i].suffix].map(squeezed);
      const inContext = whole.indexOf(prefix + exact + suffix);
      const at = inContext >= 0 ? inContext + prefix.length : whole.indexOf(exact);
      if (!exact || at < 0) continue;
      const [range, [last, end]] = [document.createRange(), place(at + exact.length - 1)];
      range.setStart(...place(at));
      range.setEnd(last, end + 1);
      ranges.push(range);
    }
  }

  function drawMarks() {
    setText(marks, "");
    for (const { left, top, width, height } of ranges.flatMap((range) => [...range.getClientRects()])) {
      setStyle(styleOf(add(marks, "mark")), `left:${left}px;top:${top}px;width:${width}px;height:${height}px`);
    }
  }

  /** @param {Badge} badge */
  function show(badge) {
    if (badge.reload) return location.reload();
    setText(corner, "");
    notes = badge.comments;
    if (notes.length) {
      const list = add(corner, "details");
      setAttribute(list, "open", "");
      add(list, "summary", notes.length === 1 ? "1 annotation" : `${notes.length} annotations`);
      for (let i = 0; i < notes.length; i++) {
        const entry = add(list, "section");
        if (notes[i].exact) add(entry, "q", `“${slice(notes[i].exact, 0, 120)}”`);
        add(entry, "span", notes[i].isLabel ? `Label: ${notes[i].text}` : notes[i].text);
      }
    }
    setAttribute(add(corner, "p", badge.text), "data-mode", badge.isStale ? "stale" : badge.mode);
    anchor();
    drawMarks();
  }

  let version = "";
  /** @type {XMLHttpRequest | undefined} */
  let asking;

  /** A tab that is out of view holds no connection. */
  function ask() {
    if (asking || document.hidden) return;
    const request = (asking = new Request());
    on(request, "loadend", () => {
      asking = undefined;
      const status = statusOf(request);
      if (status !== 200) return void (status || later(ask, 2000));
      const text = textOf(request);
      if (slice(text, 0, VERSION_SIZE) !== version) show(parse(slice(text, VERSION_SIZE)));
      version = slice(text, 0, VERSION_SIZE);
      later(ask, 50);
    });
    open(request, "POST", `${location.origin}/.reprise/badge`);
    send(request, `${token} ${version}`);
  }

  on(document, "visibilitychange", () => (document.hidden && asking ? abort(asking) : ask()));
  on(document, "DOMContentLoaded", mount);
  on(document, "scroll", () => ranges.length && drawMarks(), true);
  repeat(() => {
    mount();
    if (!notes.length || document.hidden) return;
    if (!ranges.length || ranges.some((range) => range.collapsed)) anchor();
    drawMarks();
  }, 700);
  ask();
})();
