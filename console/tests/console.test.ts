import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { inConsole, open, photograph, run, scratch, status, write } from "./harness.ts";

const ENDLESS = "SELECT max(a::int8 * b % 7) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b";

const item = (page: Page, name: string) => page.getByRole("treeitem", { name, exact: true });
const cell = (page: Page, name: string) => page.getByRole("gridcell", { name, exact: true });

async function press(page: Page, ...keys: string[]) {
  for (const key of keys) await page.keyboard.press(key);
}

inConsole("browses files and nested columns, and previews one from the keyboard", async (page) => {
  await item(page, "Files").click();
  await page.locator("[aria-level='3'][aria-label=logs]").click();
  await item(page, "2024").click();
  await item(page, "app.json").focus();
  await press(page, "ArrowRight");
  await item(page, "source").waitFor();
  await press(page, "ArrowDown", "ArrowDown", "ArrowRight");
  assert.match(await item(page, "ports").innerText(), /bigint\[\]/);
  await press(page, "ArrowUp", "ArrowLeft", "Enter");
  await status(page, "1 row");
  await page.getByRole("gridcell", { name: "443" }).click();
  const shown = await page.getByRole("complementary", { name: "Value" }).locator("pre").innerText();
  assert.equal(shown, JSON.stringify({ host: "a", ports: [80, 443] }, null, 2));
});

inConsole("shows a join, and charts it", async (page) => {
  await item(page, "orders").click();
  await run(
    page,
    "SELECT o.id, c.name, c.country, o.quantity, o.shipping, o.tags\nFROM orders o\nJOIN customers c ON c.id = o.customer_id\nORDER BY o.id",
  );
  await status(page, "6 rows");
  await photograph(page, "query");
  await run(page, "SELECT 'week ' || n AS week, n * n AS sales, 40 - n AS returns FROM generate_series(1, 8) n");
  await status(page, "8 rows");
  await page.getByRole("button", { name: "Chart" }).click();
  await page.waitForFunction(() => {
    const canvas = document.querySelector("canvas");
    const pixels = canvas?.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    return new Uint32Array(Uint8Array.from(pixels).buffer).filter((pixel) => pixel === 0xff98a314).length > 5000;
  });
  await photograph(page, "chart");
});

inConsole("completes tables, columns and nested fields", async (page) => {
  const choose = async (typed: string, name: RegExp) => {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name }).click();
  };
  await page.getByRole("textbox", { name: "SQL" }).click();
  await choose("SELECT  FROM lo", /^logs/);
  await page.keyboard.type(" l ");
  await press(page, "Home", ...Array(7).fill("ArrowRight"));
  await choose("l.so", /^source/);
  await choose(".h", /^host/);
  await press(page, "Control+Enter");
  await cell(page, "a").waitFor();
});

inConsole("marks an error where it is", async (page) => {
  await run(page, "SELECT '🙂🙂', nmae FROM customers");
  assert.match(await page.getByRole("alert").innerText(), /column "nmae" does not exist/);
  assert.equal(await page.locator(".cm-lintRange-error").innerText(), "nmae");
  await photograph(page, "error");
});

inConsole("holds 100,000 rows in a few hundred cells", async (page) => {
  await run(page, "SELECT n, 9007199254740992 + n AS big FROM generate_series(1, 200000) n");
  await status(page, "The first 100,000 rows");
  await cell(page, "9007199254740993").click();
  await press(page, "Control+End");
  await cell(page, "9007199254840992").waitFor();
  assert.ok((await page.getByRole("gridcell").count()) < 200);
});

inConsole("keeps data as text, in the page and in downloads", async (page) => {
  const markup = "<b id=made>x</b>";
  await run(page, `SELECT '${markup}' AS "${markup}", '=1+1' AS formula`);
  await cell(page, markup).dblclick();
  const save = async (name: string) => {
    const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name }).click()]);
    return readFile(await file.path(), "utf8");
  };
  assert.equal((await save("CSV")).split("\n")[1], `"${markup}","'=1+1"`);
  assert.deepEqual(JSON.parse(await save("JSON")), [{ [markup]: markup, formula: "=1+1" }]);
  assert.match(await save("Parquet"), /^PAR1.*PAR1$/s);
  assert.equal(await page.locator("#made").count(), 0);
  await open(page, "History");
  await page.getByRole("link", { name: markup }).first().waitFor();
  assert.equal(await page.locator("#made").count(), 0);
});

inConsole("carries SET to the next query, until it is reset", async (page) => {
  await run(page, "SET TIME ZONE 'Asia/Tokyo'");
  await status(page, "SET");
  await run(page, "SHOW TimeZone");
  await cell(page, "Asia/Tokyo").waitFor();
  await page.getByRole("button", { name: "Reset TimeZone" }).click();
  await run(page, "SHOW TimeZone");
  await cell(page, "UTC").waitFor();

  await run(page, "SET lock_timeout = 5");
  await page.getByText("lock_timeout = 5ms").waitFor();
  await run(page, "RESET ALL; SHOW dialect");
  await cell(page, "postgres").waitFor();
  assert.equal(await page.locator(".setting").count(), 0);
});

inConsole("cancels from the editor and from the history", async (page) => {
  await run(page, ENDLESS);
  await page.getByRole("link", { name: "Profile" }).waitFor();
  await page.getByRole("progressbar").waitFor();
  await page.getByRole("button", { name: "Cancel" }).click();
  await status(page, "Canceled");

  await page.getByRole("button", { name: "Run" }).click();
  await open(page, "History");
  await page.getByRole("button", { name: "Cancel" }).waitFor();
  await photograph(page, "history");
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.getByRole("cell", { name: "canceled" }).nth(1).waitFor();
});

inConsole("opens a profile on its costliest operator", async (page) => {
  await run(
    page,
    `WITH spent AS MATERIALIZED (SELECT n % 5 + 1 AS id, count(DISTINCT md5(n::text)) AS amount
               FROM generate_series(1, 100000) n GROUP BY 1)
SELECT name, amount FROM customers JOIN spent USING (id) ORDER BY amount DESC`,
  );
  await status(page, "5 rows");
  await open(page, "Profile");
  const details = page.getByRole("complementary", { name: "Operator" });
  assert.equal(await details.getByRole("heading").innerText(), "Aggregate");
  assert.equal(await page.locator(".fragment").count(), 2);
  await photograph(page, "profile");
  await page.getByRole("button", { name: /^Scan/ }).click();
  await details.getByText("Cache hits").waitFor();
  assert.match(await details.innerText(), /Rows\s+5\s/);
});

inConsole("shows the nodes, and changes an option", async (page) => {
  await open(page, "Nodes");
  await page.getByRole("row", { name: /this node.*online/ }).waitFor();
  await photograph(page, "nodes");
  await open(page, "Options");
  await page.getByRole("textbox", { name: "store.format" }).fill("yaml");
  await press(page, "Enter");
  await page.getByRole("alert").getByText("22023").waitFor();
  await page.getByRole("textbox", { name: "store.format" }).fill("json");
  await press(page, "Enter");
  await page.getByRole("button", { name: "Reset" }).waitFor();
  await page.getByRole("searchbox").fill("store");
  await photograph(page, "options");
  await open(page, "Query");
  await run(page, "SHOW store.format");
  await cell(page, "json").waitFor();
});

inConsole("creates, edits, disables and deletes a plugin", async (page) => {
  const save = async (folder: string) => {
    const location = join(scratch, folder);
    await mkdir(location);
    await writeFile(join(location, "notes.json"), JSON.stringify({ folder }));
    const config = { type: "file", connection: "file:///", workspaces: { old: { location } }, enabled: true };
    await write(page, "Configuration", JSON.stringify(config, null, 2));
    await page.getByRole("button", { name: "Save" }).click();
    await status(page, "Saved");
  };
  const read = async () => {
    await open(page, "Query");
    await run(page, "SELECT folder FROM archive.old.notes");
  };
  const choose = async () => {
    await open(page, "Storage");
    await page.getByRole("button", { name: /^archive/ }).click();
    await page.getByRole("heading", { name: "archive" }).waitFor();
  };
  await open(page, "Storage");
  await page.getByRole("button", { name: "New plugin" }).click();
  await page.getByRole("textbox", { name: "Name" }).fill("archive");
  await save("first");
  await photograph(page, "storage");
  await read();
  await cell(page, "first").waitFor();
  await item(page, "archive.old").waitFor();

  await choose();
  await save("second");
  await read();
  await cell(page, "second").waitFor();

  await choose();
  await page.getByRole("button", { name: "Disable", exact: true }).click();
  await page.getByRole("button", { name: "Enable", exact: true }).waitFor();
  await read();
  await status(page, "Failed");

  await choose();
  page.once("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("button", { name: /^archive/ }).waitFor({ state: "detached" });
});
