// The table of URLs: all of them, or those of one check.

const NO_DEPTH = "none";
const depthOf = (n) => String(urls.depth[n] ?? NO_DEPTH);
const FILTERS = {
  group: { label: "Show", of: (n) => urls.group[n], text: (group) => `${capitalized(GROUPS[group].noun)}s` },
  status: { label: "Status", of: (n) => urls.status[n] },
  type: { label: "Type", of: (n) => urls.type[n] },
  depth: { label: "Depth", of: depthOf, text: (depth) => (depth === NO_DEPTH ? "No path" : depth) },
  change: { label: "Last refresh", of: (n) => urls.change[n] },
};
// `text` is for the columns that hold numbers, which sort the largest first.
const COLUMNS = [
  { name: "url", label: "URL" },
  { name: "title", label: "Title" },
  { name: "status", label: "Status" },
  { name: "type", label: "Type" },
  { name: "depth", label: "Depth", text: (depth) => (depth === null ? "" : number(depth)) },
  { name: "links_in", label: "Links in", text: number },
  { name: "size", label: "Size", text: size },
  { name: "milliseconds", label: "Time", text: duration },
];
const searchTexts = once(() => urls.url.map((url, n) => searchable(url, urls.title[n])));

// [value, numbers] pairs, in the order of their values.
function valuesOf(filterName, numbers) {
  const groups = [...groupBy(numbers, FILTERS[filterName].of)].filter(([value]) => value !== "");
  return groups.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
}

function filtered(numbers) {
  let found = numbers;
  for (const [name, filter] of Object.entries(FILTERS)) {
    if (params[name]) found = found.filter((n) => filter.of(n) === params[name]);
  }
  if (params.under) found = found.filter((n) => urls.url[n].startsWith(params.under));
  return params.q ? search(found, params.q, (n) => searchTexts()[n]) : found;
}

// URLs with no value come last in either direction.
function sorted(numbers) {
  if (!COLUMNS.some(({ name }) => name === params.sort)) return numbers;
  const values = urls[params.sort];
  const sign = params.order === "descending" ? -1 : 1;
  const isEmpty = (n) => values[n] === null || values[n] === "";
  const compare = (a, b) => sign * ((values[a] > values[b]) - (values[a] < values[b]));
  return [...numbers.filter((n) => !isEmpty(n)).sort(compare), ...numbers.filter(isEmpty)];
}

function columnHeading({ name, label, text }, onSort) {
  const isSorted = params.sort === name;
  const wasDescending = isSorted ? params.order === "descending" : !text;
  const heading = make(`th.${name}`, button(label, () => {
    setParams({ sort: name, order: wasDescending ? "ascending" : "descending" });
    onSort(name);
  }));
  heading.classList.toggle("number", Boolean(text));
  if (isSorted) heading.setAttribute("aria-sort", params.order ?? "ascending");
  return heading;
}

function urlRow(n, note) {
  const redirect = urls.redirect[n] !== null && `→ ${nameOf(urls.redirect[n])}`;
  const remark = note ? short(note) : redirect;
  const numberCells = COLUMNS.filter(({ text }) => text).map(({ name, label, text }) => {
    const cell = make("td.number", text(urls[name][n]));
    cell.dataset.label = label;
    return cell;
  });
  return make("tr",
    make("td.url", urlLink(n), remark && make("p.note", remark)),
    make("td.title", urls.title[n]),
    make("td", statusBadge(n)),
    make("td", urls.type[n]),
    ...numberCells);
}

function urlTable(numbers, notes, isGrouped, onSort) {
  const body = make("tbody");
  numbers.forEach((n, i) => {
    const note = notes.get(n);
    if (isGrouped && note !== notes.get(numbers[i - 1])) {
      body.append(make("tr.group", Object.assign(make("th", short(note)), { colSpan: COLUMNS.length })));
    }
    body.append(urlRow(n, isGrouped ? "" : note));
  });
  return make("table", make("thead", make("tr", ...COLUMNS.map((column) => columnHeading(column, onSort)))), body);
}

function urlCsvButton(fileName, numbers, notes) {
  const plain = ["url", "method", "status", "type", "title", "depth", "links_in", "size", "milliseconds", "noindex"];
  const rowOf = (n) => [
    ...plain.map((name) => urls[name][n]),
    urlOf(urls.redirect[n]), urlOf(urls.canonical[n]), notes.get(n) || urls.detail[n],
  ];
  return csvButton(fileName, [...plain, "redirect", "canonical", "note"], () => numbers().map(rowOf));
}

function urlListView() {
  const check = data.checks.find(({ name }) => name === params.check);
  if (check?.not_run) return [card(check.title, sentence("p.note", check.not_run))];
  const notes = new Map(check?.entries);
  const numbers = check ? [...notes.keys()].filter((n) => !params.note || notes.get(n) === params.note) : allNumbers;
  const result = liveText();
  const list = make("div");
  let found;

  function update() {
    found = sorted(filtered(numbers));
    const isAll = found.length === numbers.length;
    result.textContent = (isAll ? "" : `${number(found.length)} of `) + count(numbers.length, "URL");
    const draw = (some) => [urlTable(some, notes, check?.is_grouped && !params.sort, onSort)];
    list.replaceChildren(found.length ? paged("urls", found, draw) : make("p.empty", "No URL matches."));
  }

  function onSort(name) {
    update();
    list.querySelector(`th.${name} button`).focus();
  }

  const fields = Object.entries(FILTERS).map(([name, { label, text = String }]) => {
    const options = valuesOf(name, numbers).map(([value]) => [value, text(value)]);
    return (options.length > 1 || params[name]) && selectField(label, name, [["", "All"], ...options], update);
  });
  update();
  const title = check?.title ?? (params.under ? `URLs under ${withLetters(params.under)}` : "URLs");
  return [card(title,
    check && sentence("p.note", check.about),
    make("div.filters", searchField("Search URLs and titles", update), ...fields),
    chosenFilter("under", `Only under ${short(params.under ?? "")}`),
    chosenFilter("note", `Only this group: ${short(params.note ?? "")}`),
    make("div.results", result, urlCsvButton(`${check?.name ?? "urls"}.csv`, () => found, notes)),
    list)];
}
