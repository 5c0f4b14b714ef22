// How numbers, URLs and statuses are written.

const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const number = (n) => numberFormat.format(n);
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const rounded = (n) => number(Number(n.toPrecision(3)));
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function size(bytes) {
  if (bytes === null) return "";
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${rounded(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

function duration(milliseconds) {
  if (milliseconds === null) return "";
  return milliseconds < 1000 ? `${milliseconds} ms` : `${rounded(milliseconds / 1000)} s`;
}

// Only letters are decoded. Other characters could hide or reorder a part of the URL.
function withLetters(url) {
  return url.replace(/(%[89a-f][0-9a-f])+/gi, (escapes) => {
    const bytes = Uint8Array.from(escapes.slice(1).split("%"), (hex) => parseInt(hex, 16));
    const text = new TextDecoder().decode(bytes);
    return /^[\p{L}\p{M}\p{N}]+$/u.test(text) ? text : escapes;
  });
}

// For a URL, or a sentence with URLs in it.
function short(text) {
  return withLetters(data.origin ? text.replaceAll(`${data.origin}/`, "/") : text);
}

function nameOf(reference) {
  const method = typeof reference === "number" && urls.method[reference];
  return (method ? `${method} ` : "") + short(urlOf(reference));
}

// What a search looks in. A URL is found with its escapes or with its letters.
function searchable(...texts) {
  const text = texts.join("\n");
  return (text.includes("%") ? `${text}\n${withLetters(text)}` : text).toLowerCase();
}

// A pasted URL may have a #fragment, which only routes and missing anchors are listed with.
function search(items, query, textOf) {
  const having = (words) => items.filter((item) => {
    const text = textOf(item);
    return words.every((word) => text.includes(word));
  });
  const words = query.toLowerCase().split(/\s+/);
  const found = having(words);
  if (found.length || !query.includes("#")) return found;
  return having(words.map((word) => word.replace(/([/.][^#]*)#.*/, "$1")));
}

// Each URL is in one of these.
const GROUPS = {
  page: { noun: "HTML page", tone: "good" },
  file: { noun: "other file", tone: "good" },
  outside: { noun: "working outside link", tone: "good" },
  redirect: { noun: "redirect", tone: "moved" },
  error: { noun: "error", tone: "bad" },
  skipped: { noun: "skipped URL", tone: "dim" },
  absent: { noun: "absent sitemap", tone: "dim" },
  waiting: { noun: "waiting URL", tone: "warn" },
};
const toneOf = (n) => GROUPS[urls.group[n]].tone;
