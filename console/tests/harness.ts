// A server of the tests' own, and Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chromium, type Page } from "playwright-core";

/** Far longer than anything should take, on any machine. */
const PATIENCE_MILLIS = Number(process.env.PATIENCE_MILLIS ?? 120_000);

export const scratch = await mkdtemp(join(tmpdir(), "wimble-console-"));
const served = join(scratch, "data");
await cp(join(import.meta.dirname, "../../samples"), served, { recursive: true });
await mkdir(join(served, "logs/2024"), { recursive: true });
await writeFile(join(served, "logs/2024/app.json"), '{"level": "warn", "source": {"host": "a", "ports": [80, 443]}}');

const addresses = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0"];
const server = spawn(
  process.env.WIMBLE ?? "wimble",
  ["serve", served, "--state-dir", join(scratch, "state"), ...addresses],
  {
    stdio: ["ignore", "pipe", "inherit"],
  },
);

async function address(): Promise<string> {
  for await (const line of createInterface(server.stdout)) {
    const found = line.match(/http:\/\/\S+/);
    if (found) return found[0];
  }
  throw new Error("the server did not start");
}

export const url = await address();
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

after(async () => {
  await browser.close();
  server.kill("SIGKILL");
  await once(server, "exit");
  await rm(scratch, { recursive: true });
});

/** A test in a new tab. It also fails if the page throws, breaks its policy or asks another site for anything. */
export function inConsole(name: string, steps: (page: Page) => Promise<void>) {
  test(name, async () => {
    await using context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
    context.setDefaultTimeout(PATIENCE_MILLIS);
    const page = await context.newPage();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => !request.url().includes(url) && faults.push(request.url()));
    await page.goto(url);
    try {
      await steps(page);
    } catch (error) {
      console.error(await page.locator("body").ariaSnapshot());
      throw error;
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}

/** Typing over coloured text would have Chromium try to copy its style, which the page's policy reports. */
export async function write(page: Page, editor: string, text: string) {
  await page.getByRole("textbox", { name: editor }).press("Control+a");
  await page.keyboard.press("Backspace");
  await page.keyboard.insertText(text);
}

export async function run(page: Page, sql: string) {
  await write(page, "SQL", sql);
  await page.keyboard.press("Control+Enter");
}

export async function status(page: Page, text: string | RegExp) {
  await page.getByRole("status").getByText(text, { exact: true }).waitFor();
}

export async function open(page: Page, name: string) {
  await page.getByRole("link", { name, exact: true }).click();
}

/** Saves the page in light and dark, if SCREENSHOTS names a folder. */
export async function photograph(page: Page, name: string) {
  if (!process.env.SCREENSHOTS) return;
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.waitForTimeout(200);
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
  }
}
