// The link check's findings, by their target or by the page that holds them.

const VERDICTS = {
  "": { label: "All broken links", noun: "broken link", tone: "bad" },
  broken: { label: "Broken URLs only", noun: "broken URL", tone: "bad" },
  "soft-404": { label: "Soft 404s only", noun: "soft 404", tone: "bad" },
  "missing-anchor": { label: "Missing anchors only", noun: "missing anchor", tone: "bad" },
  untested: { label: "Could not be tested", noun: "untested link", tone: "warn" },
  redirect: { label: "Redirected links", noun: "redirected link", tone: "moved" },
};
const NO_PAGE = "Given as a seed";

function findingsOf(verdict) {
  return verdict ? data.findings.filter((finding) => finding.verdict === verdict) : brokenLinks;
}

// The number of the URL that a finding is about. A malformed link has none.
function targetOf({ url, verdict }) {
  return numbersByUrl().get(verdict === "missing-anchor" ? url.split("#")[0] : url);
}

function reasonOf({ verdict, reason }) {
  const words = { "missing-anchor": "missing anchor", "soft-404": `soft-404: ${reason}` };
  return make(`span.reason.${VERDICTS[verdict].tone}`, words[verdict] ?? reason);
}

const textNote = (text) => text && make("p.note", `“${text}”`);
const chainNote = ({ chain }) => chain.length > 0 && make("span.note", chain.map((url) => `→ ${short(url)}`).join(" "));

function targetRows(key, places, pageSize) {
  const draw = ({ finding, text }) => {
    const target = targetOf(finding);
    const name = short(finding.url);
    const label = target === undefined ? make("span.url", name) : link("a.url", detailsAddress(target), name);
    return make("div.row", make("div", label, chainNote(finding), textNote(text)), reasonOf(finding));
  };
  return paged(key, places, (some) => some.map(draw), pageSize);
}

function detailsLink(n, words) {
  return typeof n === "number" && make("p.more", link("a", detailsAddress(n), words));
}

function targetFold([finding, places]) {
  const key = `target ${finding.url}`;
  const draw = ({ page, text }) => make("div.row", make("div", page === null ? NO_PAGE : urlLink(page), textNote(text)));
  const pageCount = params.q ? places.length : finding.pageCount;
  const isCut = finding.pages.length < finding.pageCount;
  return fold(key, [
    make("span.url", short(finding.url), chainNote(finding)),
    reasonOf(finding),
    make("b", finding.pageCount ? count(pageCount, "page") : "a seed"),
  ], () => [
    isCut && make("p.note", `The report holds ${number(finding.pages.length)} of its pages. The notice above says why.`),
    paged(key, places, (some) => some.map(draw)),
    detailsLink(targetOf(finding), "Details of this URL"),
  ], Boolean(params.to));
}

function pageFold([page, places], most, tone) {
  const key = `page ${page}`;
  return fold(key, [
    make("span.url", page === null ? NO_PAGE : nameOf(page), typeof page === "number" && make("span.note", urls.title[page])),
    meter(places.length / most, tone),
    make("b", count(places.length, "link")),
  ], () => [targetRows(key, places), detailsLink(page, "Details of this page")]);
}

// Says so if one page holds most of them, since one edit then fixes most.
function whereMostAre(byPage, total) {
  const [page, places] = byPage[0] ?? [null];
  if (page === null || byPage.length < 2) return null;
  const onlyHere = places.filter(({ finding }) => finding.pageCount === 1).length; // unlike a footer's
  if (onlyHere < 5 || onlyHere <= total / 2) return null;
  return make("p.most", make("b", `${number(places.length)} of ${number(total)}`), " are on one page: ", urlLink(page));
}

function linksOnPages(total, noun, byPage) {
  const pageCount = byPage.filter(([page]) => page !== null).length;
  const atLeast = data.findings.some((finding) => finding.pages.length < finding.pageCount) ? "at least " : "";
  return count(total, noun) + (pageCount ? ` on ${atLeast}${count(pageCount, "page")}` : "");
}

function notCheckedCard() {
  const untested = findingsOf("untested").length;
  if (!untested && !data.notChecked.length) return null;
  const untestedLink = link("a", address("links", { verdict: "untested" }), count(untested, "link"));
  return make("section.notice", make("h2", "Not checked"),
    untested > 0 && make("ul", make("li", untestedLink, " could not be tested.")),
    paged("not checked", data.notChecked, (some) => [sentenceList(some)], 8));
}

function linkListView() {
  const result = liveText();
  const list = make("div");
  let places;

  function update() {
    const { noun, tone } = VERDICTS[params.verdict] ?? VERDICTS[""];
    places = findingsOf(params.verdict).flatMap(placesOf);
    if (params.to) places = places.filter(({ finding }) => finding.url === params.to);
    if (params.q) {
      places = search(places, params.q, ({ finding, page, text }) =>
        searchable(finding.url, finding.reason, urlOf(page), text));
    }
    const byPage = largestGroups(places, (each) => each.page);
    const byTarget = largestGroups(places, (each) => each.finding);
    result.textContent = linksOnPages(byTarget.length, noun, byPage);
    const rows = params.by === "page"
      ? paged("links", byPage, (some) => some.map((group) => pageFold(group, byPage[0][1].length, tone)))
      : paged("links", byTarget, (some) => some.map(targetFold));
    const nothing = params.q || params.to ? "No link matches." : `The crawl found no ${noun}.`;
    list.replaceChildren(make("div", whereMostAre(byPage, byTarget.length), places.length ? rows : make("p.empty", nothing)));
  }

  const verdicts = Object.entries(VERDICTS).map(([name, { label }]) => [name, `${label} (${number(findingsOf(name).length)})`]);
  const csvRows = () => places.map(({ finding, page, text }) =>
    [finding.verdict, finding.url, finding.reason, finding.chain.join(" "), urlOf(page), text]);
  update();
  return [notCheckedCard(), card("Broken links",
    make("div.filters",
      searchField("Search links, pages and link texts", update),
      selectField("Show", "verdict", verdicts, update),
      selectField("Group by", "by", [["", "Target"], ["page", "Page"]], update)),
    chosenFilter("to", `Only links to ${short(params.to ?? "")}`),
    make("div.results", result, csvButton("links.csv", ["verdict", "url", "reason", "chain", "page", "text"], csvRows)),
    list)];
}
