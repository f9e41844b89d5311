// Times page loads in Chromium.
import { setTimeout as sleep } from "node:timers/promises";
import { browsers } from "./browsers.mjs";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

// Opens a browser, through the proxy if a port is given.
export async function startTimer(port) {
  const browser = await browsers.desktop(port);
  const tab = await browser.newPage();
  await tab.mainFrame().client.send("Network.disable"); // reporting requests costs more than making them
  // The page's own clock is pinned in replay, so this reads the browser's from an isolated world.
  const loadTime = async (url) => {
    await tab.goto(url);
    const time = await tab
      .mainFrame()
      .isolatedRealm()
      .evaluate(() => {
        const [entry] = performance.getEntriesByType("navigation");
        return entry.loadEventStart - entry.requestStart;
      });
    await sleep(120);
    return time;
  };
  return { loadTime, close: () => browser.close() };
}
