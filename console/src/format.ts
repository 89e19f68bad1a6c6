// Figures as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number) => whole.format(value);
export const roughly = (value: number) => (value < 10_000 ? count(value) : compact.format(value));
export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share: number) => `${count(share * 100)}%`;

export function duration(nanos: number): string {
  if (nanos === 0) return "0";
  if (nanos < 1e6) return `${threeDigits.format(nanos / 1e3)} µs`;
  if (nanos < 1e9) return `${threeDigits.format(nanos / 1e6)} ms`;
  if (nanos < 60e9) return `${threeDigits.format(nanos / 1e9)} s`;
  return `${Math.floor(nanos / 60e9)} min ${Math.floor(nanos / 1e9) % 60} s`;
}

export function bytes(value: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${threeDigits.format(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function moment(millis: number): string {
  const date = new Date(millis);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1)}…`;
}

/** Lays out JSON by its tokens, since parsing it would round long numbers and drop repeated keys. */
export function indentJson(json: string): string {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"(?:[^"\\]|\\.)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}
