// Reads a live page for its assessment. See document in evidence.go.

const OBSOLETE_ELEMENTS = "acronym applet basefont big blink center dir font frame frameset marquee nobr strike tt";

function inspect() {
  /** @type {Record<string, string>} */
  const meta = Object.create(null);
  for (const element of document.querySelectorAll("meta[content], link[rel][href]")) {
    const name = ["name", "property", "itemprop", "rel"].map((key) => element.getAttribute(key)).find((value) => value);
    const content = (element.getAttribute("content") ?? element.getAttribute("href") ?? "").trim();
    if (name && content) meta[name.toLowerCase()] ??= content.slice(0, 200);
  }
  const time = document.querySelector("time[datetime]")?.getAttribute("datetime");
  if (time) meta.time ??= time;

  const anchors = [...document.querySelectorAll("a, area")];
  const addresses = anchors.map((anchor) => URL.parse(anchor.getAttribute("href") ?? "#", anchor.baseURI));
  const needsScript = (/** @type {Element} */ anchor) => {
    const href = anchor.getAttribute("href")?.trim() ?? "#";
    return /^javascript:/i.test(href) || (href === "#" && anchor.hasAttribute("onclick"));
  };
  /** @type {Map<string, number>} */
  const ids = new Map();
  for (const element of document.querySelectorAll("[id]:not(svg *)")) {
    const id = element.getAttribute("id") ?? "";
    ids.set(id, (ids.get(id) ?? 0) + 1);
  }
  return {
    url: (performance.getEntriesByType("navigation")[0]?.name ?? location.href).split("#")[0],
    title: document.title,
    language: document.documentElement.lang,
    charset: document.characterSet,
    meta,
    links: [
      ...new Set(
        addresses.flatMap((url) =>
          url && /^https?:$/.test(url.protocol) ? url.origin + url.pathname + url.search : [],
        ),
      ),
    ],
    scriptLinks: anchors.filter(needsScript).length,
    textSize: (document.body?.innerText ?? "").replace(/\s/g, "").length,
    isQuirky: document.compatMode !== "CSS1Compat",
    hasLogin: [...document.querySelectorAll("input[type=password]")].some((field) => field.checkVisibility()),
    hasStructuredData: !!document.querySelector('script[type="application/ld+json"], [itemscope], [typeof]'),
    obsolete: OBSOLETE_ELEMENTS.split(" ").filter((name) => document.querySelector(name)),
    repeatedIDs: [...ids].filter(([id, count]) => id && count > 1).map(([id]) => id),
  };
}
