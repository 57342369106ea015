// What the programs here use of Node.js.
declare module "node:fs" {
  export function readFileSync(descriptor: number, encoding: "utf8"): string;
}

declare const console: { log(line: string): void };

declare const Buffer: {
  from(data: string | Uint8Array, encoding?: "hex"): Uint8Array & { toString(encoding: "hex"): string };
};
