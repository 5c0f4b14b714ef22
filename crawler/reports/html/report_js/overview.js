// The first view. Each of its counts leads to the list that it counts.

const SHOWN = 5;

function tile(href, value, noun, isBad) {
  return link(isBad && value ? "a.tile.bad" : "a.tile", href, make("b", number(value)), " ", value === 1 ? noun : `${noun}s`);
}

function tiles(byGroup) {
  const groups = Object.entries(GROUPS).filter(([name]) => byGroup.has(name) || name === "page" || name === "error");
  return make("div.tiles",
    ...groups.map(([name, { noun }]) =>
      tile(address("urls", { group: name }), byGroup.get(name)?.length ?? 0, noun, name === "error")),
    tile(address("links"), brokenLinks.length, "broken link", true));
}

function endingCard() {
  const { title, causes } = data.ending;
  return causes.length > 0 &&
    make("section.ending", make("h2", title), paged("ending", causes, (some) => [sentenceList(some)], SHOWN));
}

function brokenCard() {
  if (!brokenLinks.length) {
    const isPartial = data.notChecked.length || findingsOf("untested").length;
    return card("Broken links", make("p.dim", isPartial ? "None among the links that were checked." : "None."));
  }
  const byPage = brokenByPage();
  const pageRows = byPage.slice(0, SHOWN).map(([page, places]) => ({
    label: page === null ? NO_PAGE : nameOf(page),
    href: typeof page === "number" ? detailsAddress(page) : address("links", { by: "page" }),
    value: places.length,
    tone: "bad",
  }));
  const targetBars = brokenLinks.filter((finding) => finding.pageCount > 2)
    .sort((a, b) => b.pageCount - a.pageCount).slice(0, 3)
    .map(({ url, pageCount }) => ({ label: short(url), href: address("links", { to: url }), value: pageCount, tone: "bad" }));
  return card("Broken links",
    whereMostAre(byPage, brokenLinks.length),
    make("h3", "Pages that hold the most"), bars("broken pages", pageRows),
    targetBars.length > 0 && make("div", make("h3", "Targets on the most pages"), bars("broken targets", targetBars)),
    make("p.more", link("a", address("links", { by: "page" }), `See ${linksOnPages(brokenLinks.length, "broken link", byPage)}`)));
}

function checksCard() {
  const draw = ({ name, title, entries }) => link(entries.length ? "a.row" : "a.row.dim", address("urls", { check: name }),
    make("span", title), make(entries.length ? "b.badge.warn" : "span.badge", number(entries.length)));
  const run = data.checks.filter((check) => !check.not_run);
  const reasons = new Set(data.checks.map((check) => check.not_run).filter(Boolean));
  return card("Findings",
    ...run.filter((check) => check.entries.length).map(draw),
    ...run.filter((check) => !check.entries.length).map(draw),
    ...[...reasons].map((reason) => sentence("p.note.more", reason)));
}

// How `numbers` divide by one of the table's filters. `fixed` is the filter that selects them.
function filterCard(title, name, numbers, fixed = {}) {
  const { text = String } = FILTERS[name];
  const rows = valuesOf(name, numbers).map(([value, some]) => ({
    label: text(value),
    href: address("urls", { ...fixed, [name]: value }),
    value: some.length,
    tone: name === "status" ? toneOf(some[0]) : "good",
  }));
  return rows.length > 0 && card(title, make("div.short-labels", bars(name, rows)));
}

function slowestCard() {
  const timed = allNumbers.filter((n) => urls.milliseconds[n] !== null);
  const hasTimedOut = (n) => urls.status[n] === "timeout";
  timed.sort((a, b) => hasTimedOut(b) - hasTimedOut(a) || urls.milliseconds[b] - urls.milliseconds[a]);
  const rows = timed.slice(0, SHOWN).map((n) => ({
    label: nameOf(n) + (hasTimedOut(n) ? " (timed out)" : ""),
    href: detailsAddress(n),
    value: urls.milliseconds[n],
    text: duration(urls.milliseconds[n]),
    tone: hasTimedOut(n) ? "bad" : "moved",
  }));
  return rows.length > 0 && card("Slowest replies", bars("slowest", rows),
    make("p.more", link("a", address("urls", { sort: "milliseconds", order: "descending" }), "See all by time")));
}

function overviewView() {
  const byGroup = groupBy(allNumbers, FILTERS.group.of);
  return [
    endingCard(),
    tiles(byGroup),
    notCheckedCard(),
    make("div.columns", brokenCard(), checksCard()),
    politenessCard(SHOWN),
    make("div.columns",
      filterCard("Statuses", "status", allNumbers),
      filterCard("HTML pages by depth", "depth", byGroup.get("page") ?? [], { group: "page" }),
      filterCard("Types", "type", allNumbers),
      slowestCard(),
      filterCard("At the last refresh", "change", allNumbers)),
  ];
}
