// @ts-check
// Builds the targets that its arguments name, in order: package, example, test, chains or benchmark. The others need the first.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));

/**
 * @param {string} program
 * @param {string[]} args
 * @param {string} advice What to do if the program is missing or fails.
 */
async function run(program, args, advice) {
  const [code] = await once(spawn(program, args, { stdio: "inherit" }), "exit").catch(() => [1]);
  if (code === 0) return;
  console.error(`The build has failed. ${advice}`);
  process.exitCode = 1;
}

/** @type {(exports: string, output: string) => Promise<void>} */
function compileModule(exports, output) {
  const library = readdirSync("../c/src").filter((name) => name.endsWith(".c"));
  const args = [
    ...["--target=wasm32", "-std=c99", "-Wall", "-Wextra", "-Oz", "-flto", "-nostdlib", "-ffreestanding"],
    ...["-mbulk-memory", "-msimd128", "-msign-ext", "-mnontrapping-fptoint"],
    // With the stack first, an overflow traps instead of overwriting data.
    "-Wl,--no-entry,--strip-all,--compress-relocations,--import-memory,--export=__heap_base,--stack-first,-z,stack-size=262144",
    // The link fails if the stack and the data outgrow STATIC_BYTES of src/native.ts.
    "-Wl,--initial-memory=1048576",
    ...["-I../c/include", "-I../c/src", "-o", output, exports],
    ...library.sort().map((name) => `../c/src/${name}`),
  ];
  return run(
    process.env.CLANG ?? "clang",
    args,
    "The module needs clang and lld, version 14 or later. CLANG names another clang.",
  );
}

/** @type {(project: string, ...flags: string[]) => Promise<void>} */
function compileScripts(project, ...flags) {
  return run(
    process.execPath,
    ["node_modules/typescript/bin/tsc", "-p", project, ...flags],
    "The scripts need the TypeScript that npm ci installs.",
  );
}

async function buildPackage() {
  rmSync("dist", { recursive: true, force: true });
  mkdirSync("dist");
  await Promise.all([
    compileModule("native/exports.c", "dist/tickdelta.wasm"),
    // Editors show the comments of the declarations. In the scripts they would only add to a page's download.
    compileScripts(".", "--emitDeclarationOnly"),
    compileScripts(".", "--removeComments", "--noCheck", "--lib", "es5", "--declaration", "false"),
  ]);
}

async function buildExample() {
  const example = "../../examples/web";
  await compileScripts(`${example}/page`);
  cpSync("dist", `${example}/dist/tickdelta`, { recursive: true });
  for (const name of ["index.html", "style.css"]) cpSync(`${example}/page/${name}`, `${example}/dist/${name}`);
}

for (const target of process.argv.slice(2)) {
  if (target === "package") await buildPackage();
  else if (target === "example") await buildExample();
  else if (target === "test") await compileScripts("test");
  else if (target === "chains") await compileModule("test/chains.c", "test/dist/chains.wasm");
  else if (target === "benchmark") await compileModule("test/decode.c", "test/dist/decode.wasm");
  else throw new Error(`there is no target ${target}`);
  if (process.exitCode) break;
}
