// All that the report knows of one URL.

function neighboursOf(n) {
  const linkedFrom = [], sitemaps = [], linksTo = [];
  eachLink((from, to) => {
    if (to === n) (urls.type[from] === "Sitemap" ? sitemaps : linkedFrom).push(from);
    if (from === n) linksTo.push(to);
  });
  return { linkedFrom, sitemaps, linksTo };
}

// A loop ends with the first URL that comes round again.
function redirectsFrom(n) {
  const path = [n];
  while (typeof path.at(-1) === "number" && urls.redirect[path.at(-1)] !== null) {
    const target = urls.redirect[path.at(-1)];
    const isLoop = path.includes(target);
    path.push(target);
    if (isLoop) break;
  }
  return path.slice(1);
}

function withStatus(reference) {
  return make("p", urlLink(reference), " ", typeof reference === "number" && statusBadge(reference));
}

function depthText(n) {
  const depth = urls.depth[n];
  if (depth === null) return "No path of links leads to it from a seed";
  return depth ? `${count(depth, "link")} from a seed` : "0, a seed";
}

// It leads to the URL's own group, such as the pages that share its title.
function findingAbout(n, check) {
  const entry = check.entries.find(([each]) => each === n);
  if (!entry) return null;
  const note = entry[1];
  const href = address("urls", { check: check.name, note: check.is_grouped ? note : "" });
  return make("p", link("a", href, check.title), note && make("span.note", short(note)));
}

function facts(n, sitemaps) {
  const isPage = urls.group[n] === "page";
  const canonical = urls.canonical[n];
  const soft404 = findingsOf("soft-404").find(({ url }) => url === urls.url[n]);
  const rows = [
    ["Status", [make("p", statusBadge(n), " ", capitalized(urls.detail[n])), soft404 && reasonOf(soft404)]],
    ["Redirects to", redirectsFrom(n).map(withStatus)],
    ["Title", [urls.title[n] || (isPage && "None")]],
    ["Canonical", [canonical === null ? isPage && "None" : canonical === n ? "This URL" : withStatus(canonical)]],
    ["Depth", [depthText(n)]],
    ["Robots", [urls.noindex[n] && "noindex"]],
    ["In sitemaps", sitemaps.map((sitemap) => make("p", urlLink(sitemap)))],
    ["Reply", [[urls.media_type[n], size(urls.size[n]), duration(urls.milliseconds[n]),
      urls.rendered[n] && "rendered in a browser"].filter(Boolean).join(" · ")]],
    ["Last refresh", [urls.change[n]]],
    ["Findings", data.checks.map((check) => findingAbout(n, check))],
  ];
  const known = rows.filter(([, values]) => values.some(Boolean));
  return make("dl", ...known.flatMap(([name, values]) => [make("dt", name), make("dd", ...values)]));
}

function urlsCard(title, numbers, total = numbers.length) {
  const draw = (n) => make("div.row", make("div", urlLink(n), make("p.note", urls.title[n])), statusBadge(n));
  const isCut = numbers.length < total;
  return card(title,
    isCut && make("p.note", `The report holds ${number(numbers.length)} of them. The notice above says why.`),
    paged(title, numbers, (some) => some.map(draw), 50));
}

function liveLink(n) {
  if (urls.method[n] || !/^https?:\/\//.test(urls.url[n])) return null;
  return Object.assign(link("a", urls.url[n], "Open on the site ↗"), { target: "_blank", rel: "noreferrer" });
}

function urlDetailsView() {
  const n = numbersByUrl().get(params.url) ?? Number(params.n);
  if (urls.url[n] === undefined) return [card("This report has no such URL", make("p", link("a", address("urls"), "See all URLs")))];
  const { linkedFrom, sitemaps, linksTo } = neighboursOf(n);
  const redirected = allNumbers.filter((other) => urls.redirect[other] === n);
  const broken = brokenByPage().find(([page]) => page === n)?.[1];
  const linksIn = urls.links_in[n], linksOut = urls.links_out[n];
  return [
    card(`${urls.method[n]} ${withLetters(urls.url[n])}`.trim(), make("p", liveLink(n)), facts(n, sitemaps)),
    broken && card(`${count(broken.length, "broken link")} on this page`, targetRows("broken", broken, 20)),
    redirected.length > 0 && urlsCard(`Redirected to from ${count(redirected.length, "URL")}`, redirected),
    make("div.columns",
      urlsCard(linksIn ? `Linked from ${count(linksIn, "page")}` : "No fetched page links to it", linkedFrom, linksIn),
      linksOut > 0 && urlsCard(`Links to ${count(linksOut, "URL")}`, linksTo, linksOut)),
  ];
}
