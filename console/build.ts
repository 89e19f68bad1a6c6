// Bundles the console into the folder that the argument names, with the licences of the libraries in it.

import { cp, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "dist";
const { metafile } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "console" },
    { in: "src/styles/main.css", out: "console" },
  ],
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2024",
  legalComments: "none",
  lineLimit: 500,
  metafile: true,
});
await cp("static", outdir, { recursive: true });

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
// Dagre's own bundle holds this one.
folders.add("node_modules/@dagrejs/graphlib");
const notices = [...folders].sort().map(async (folder) => {
  const { name, version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const licence = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file`);
  return `${name} ${version}\n\n${(await readFile(join(folder, licence), "utf8")).trim()}\n`;
});
await writeFile(join(outdir, "licenses.txt"), (await Promise.all(notices)).join(`\n${"-".repeat(80)}\n\n`));
