// Drives the page of examples/web: page.js CHROMIUM URL. SCREENSHOT names a file for a picture of it.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium, type Page } from "playwright-core";

const [executablePath, url] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

async function visit(query: string, play: (page: Page) => Promise<void>, prepare?: (page: Page) => Promise<unknown>) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(60_000);
  await prepare?.(page);
  await page.goto(`${url}?${query}`);
  try {
    await play(page);
  } catch (cause) {
    throw new Error(`the page says "${await page.textContent("#status")}", with the errors [${errors}]`, { cause });
  } finally {
    await page.close();
  }
  assert.deepEqual(errors, []);
}

const shows = (page: Page, id: string, hasText: RegExp): Promise<void> => page.locator(id, { hasText }).waitFor();

/** Returns the place of the first pixel that has the colour of the player's ship. */
function findShip(page: Page): Promise<number[]> {
  return page.evaluate(() => {
    const canvas = document.getElementById("world") as HTMLCanvasElement;
    const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height) as ImageData;
    const first = new Uint32Array(image.data.buffer).indexOf(0xff4dd8ff);
    return first < 0 ? [] : [first % canvas.width, Math.floor(first / canvas.width)];
  });
}

async function drawTicks(page: Page, count: number): Promise<void> {
  await shows(page, "#tick", /\d/);
  const goal = Number(await page.textContent("#tick")) + count;
  await page.waitForFunction((goal) => Number(document.getElementById("tick")?.textContent) >= goal, goal);
}

async function expectMovement(page: Page): Promise<void> {
  await shows(page, "#ship", /\d/);
  await drawTicks(page, 5);
  const before = await findShip(page);
  await drawTicks(page, 10);
  const now = await findShip(page);
  assert.equal(before.length + now.length, 4, "the player's ship is drawn");
  assert.notDeepEqual(now, before);
}

// This comes first, since the delay that later tests add holds back their farewells, and their ships stay for a minute.
test("a player who closes the page is gone at once", () =>
  visit("transport=websocket", async (watcher) => {
    await shows(watcher, "#ships", /^49$/);
    await visit("transport=websocket", async (page) => {
      await shows(page, "#status", /connected over websocket/);
      await shows(watcher, "#ships", /^50$/);
    });
    // Without a farewell, the server would wait for a minute.
    watcher.setDefaultTimeout(30_000);
    await shows(watcher, "#ships", /^49$/);
  }));

for (const [transport, other] of [
  ["webtransport", "websocket"],
  ["websocket", "webtransport"],
] as const) {
  test(`the page plays over ${transport} at 10% loss, and comes back as the same player`, () =>
    visit(`transport=${transport}`, async (page) => {
      await shows(page, "#status", RegExp(`connected over ${transport}`));
      await page.fill("[name=loss]", "10");
      await page.fill("[name=delay]", "30");
      await page.hover("#world");
      await expectMovement(page);
      await shows(page, "#ships", /^(4[89]|5\d)$/);
      const ship = await page.textContent("#ship");

      await page.evaluate(() => document.getElementById("cut")?.click());
      await drawTicks(page, 20);
      await shows(page, "#status", RegExp(`connected over ${transport}`));
      await page.selectOption("[name=transport]", other);
      await shows(page, "#status", RegExp(`connected over ${other}`));
      await expectMovement(page);
      assert.equal(await page.textContent("#ship"), ship);

      await shows(page, "#tickdelta", /[1-9]/);
      await shows(page, "#deflate", /[1-9]/);
      if (process.env.SCREENSHOT) {
        await drawTicks(page, 600);
        await page.screenshot({ path: process.env.SCREENSHOT });
      }
    }));
}

test("the page falls back to WebSocket when WebTransport fails", () =>
  visit(
    "",
    async (page) => {
      await shows(page, "#status", /connected over websocket/);
      await expectMovement(page);
    },
    (page) => page.route("**/hashes", (route) => route.fulfill({ json: [Array(32).fill(0)] })),
  ));
