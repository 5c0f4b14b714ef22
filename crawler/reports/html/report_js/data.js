// The crawl's data. A URL's number is its index in each column of `urls`.

async function unpack(id) {
  const element = document.getElementById(id);
  const text = atob(element.textContent);
  element.remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")));
}

function once(compute) {
  let value;
  return () => (value ??= compute());
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const data = await (await unpack("packed-data")).json();
const linkBytes = new Uint8Array(await (await unpack("packed-links")).arrayBuffer());
const { urls } = data;
const allNumbers = urls.url.map((_, n) => n);
const isBroken = (finding) => ["broken", "soft-404", "missing-anchor"].includes(finding.verdict);
const brokenLinks = data.findings.filter(isBroken);

const numbersByUrl = once(() => new Map(allNumbers.filter((n) => !urls.method[n]).map((n) => [urls.url[n], n])));

// A reference is a URL's number, or the URL itself if the table lacks it.
const urlOf = (reference) => (typeof reference === "number" ? urls.url[reference] : reference);

// Calls visit(from, to) for each link. `_pack_links` describes the bytes.
function eachLink(visit) {
  const total = linkBytes.length / 4;
  let at = 0;
  data.linkCounts.forEach((linkCount, from) => {
    let to = 0;
    for (const end = at + linkCount; at < end; at++) {
      to += linkBytes[at] | (linkBytes[at + total] << 8) | (linkBytes[at + 2 * total] << 16) |
        (linkBytes[at + 3 * total] << 24);
      visit(from, to);
    }
  });
}

// One for each page that holds a finding's link. A seed has one with no page.
function placesOf(finding) {
  if (!finding.pages.length) return [{ finding, page: null, text: "" }];
  return finding.pages.map((page, i) => ({ finding, page, text: finding.texts[i] ?? "" }));
}

// [key, places] pairs, the largest group first.
function largestGroups(places, keyOf) {
  return [...groupBy(places, keyOf)].sort((a, b) => b[1].length - a[1].length);
}

const brokenByPage = once(() => largestGroups(brokenLinks.flatMap(placesOf), (place) => place.page));
