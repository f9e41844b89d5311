// Small comforts. Every screen of the console works without them.

const REFRESH_INTERVAL = 1000;
const QUOTE_CONTEXT = 32;
const MAX_THUMBNAIL_TRIES = 90;

/** @param {number} time */
const rest = (time) => new Promise((resolve) => setTimeout(resolve, time));

/**
 * Keeps a part of the screen up to date. A part with an ID waits for work to end, and then reloads the screen.
 * @param {HTMLElement} part
 */
async function keepFresh(part) {
  for (let shown = ""; ; await rest(REFRESH_INTERVAL)) {
    if (document.hidden) continue;
    const response = await fetch(part.dataset.refresh ?? "").catch(() => undefined);
    const markup = response?.ok ? await response.text() : shown;
    if (markup === shown) continue;
    const fresh = new DOMParser().parseFromString(markup, "text/html");
    if (part.id) {
      if (!fresh.getElementById(part.id)?.dataset.refresh) return location.reload();
    } else if (!part.querySelector(":focus, :active") && !part.contains(getSelection()?.anchorNode ?? null)) {
      part.replaceChildren(...fresh.body.childNodes);
      shown = markup;
    }
  }
}

/**
 * A page with no screenshot gets one from a replay. Until then its picture is a small blank.
 * @param {HTMLImageElement} image
 */
async function awaitThumbnail(image) {
  if (!image.complete) await new Promise((resolve) => image.addEventListener("load", resolve));
  for (let tries = 0; image.naturalWidth < 100 && tries < MAX_THUMBNAIL_TRIES; tries++) {
    await rest(2 * REFRESH_INTERVAL);
    const response = await fetch(image.src, { method: "HEAD" }).catch(() => undefined);
    if (response?.status === 202) continue;
    if (response?.headers.get("Content-Type") === "image/jpeg") image.src += "?made";
    return;
  }
}

/**
 * Copies what is selected in a page's text to the annotation's form, with the words around it.
 * @param {HTMLElement} text
 * @param {HTMLFormElement} form
 */
function quoteSelection(text, form) {
  document.addEventListener("selectionchange", () => {
    const selection = getSelection();
    const range = selection?.rangeCount ? selection.getRangeAt(0) : undefined;
    if (!range || range.collapsed || !text.contains(range.commonAncestorContainer)) return;
    const [before, whole, exact] = [new Range(), text.textContent ?? "", range.toString().trim()];
    before.setStart(text, 0);
    before.setEnd(range.startContainer, range.startOffset);
    const start = whole.indexOf(exact, before.toString().length);
    form.exact.value = exact;
    form.querySelectorAll("input").forEach((input) => {
      if (input.name === "prefix") input.value = whole.slice(Math.max(start - QUOTE_CONTEXT, 0), start);
      if (input.name === "suffix")
        input.value = whole.slice(start + exact.length, start + exact.length + QUOTE_CONTEXT);
    });
  });
}

/** @param {HTMLFormElement} form */
function takeDrops(form) {
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("over");
  });
  document.addEventListener("dragleave", () => form.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    form.classList.remove("over");
    if (!event.dataTransfer?.files.length) return;
    form.file.files = event.dataTransfer.files;
    form.requestSubmit();
  });
}

/** @type {(selector: string, use: (element: any) => unknown) => void} */
const withEach = (selector, use) => document.querySelectorAll(selector).forEach(use);

withEach("[data-refresh]", keepFresh);
withEach("img[data-awaited]", awaitThumbnail);
withEach("#import", takeDrops);
withEach("#annotation", (form) => withEach("#text", (text) => quoteSelection(text, form)));
withEach("[data-copy]", (button) => {
  button.hidden = false;
  button.addEventListener("click", () => {
    withEach(`#${button.dataset.copy}`, (input) => input.select());
    // The clipboard's newer interface is not offered to a plain HTTP address.
    if (document.execCommand("copy")) button.textContent = "Copied";
  });
});
withEach("form[data-working]", (form) =>
  form.addEventListener("submit", () =>
    Object.assign(form.querySelector("button"), { textContent: form.dataset.working, disabled: true }),
  ),
);
