// Where the reader is. The address names the view and its filters, as in #urls?status=404. The
// rest is kept with the history entry, so that Back and reloading restore it.

const main = document.querySelector("main");
const focusable = () => [...main.querySelectorAll("a, button, input, select, summary")];
let view, params, place;

function address(name, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "")).toString();
  return query ? `#${name}?${query}` : `#${name}`;
}

// It names the URL, so that it still holds in the next report. Several POSTs may share one URL.
const detailsAddress = (n) => address("url", urls.method[n] ? { n } : { url: urls.url[n] });

function readHistory() {
  const [name, ...query] = location.hash.slice(1).split("?");
  view = name;
  params = Object.fromEntries(new URLSearchParams(query.join("?")));
  place = history.state ?? { scroll: 0, focus: -1, open: {}, pages: {} };
}

function savePlace(focused = document.activeElement) {
  place.scroll = scrollY;
  place.focus = focusable().indexOf(focused);
  history.replaceState(place, "", address(view, params));
}

// Browsers limit how often a page may write to the history.
let saveTimer;
function savePlaceSoon() {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(savePlace, 200);
}

// A filter replaces the history entry, so that Back leaves the view in one step.
function setParams(values) {
  Object.assign(params, values);
  place.open = {};
  place.pages = {};
  savePlaceSoon();
}

function restorePlace() {
  focusable()[place.focus]?.focus({ preventScroll: true });
  scrollTo(0, place.scroll);
}

history.scrollRestoration = "manual";
addEventListener("scroll", savePlaceSoon);
addEventListener("click", (event) => {
  const anchor = event.target.closest("a:not([download])");
  if (anchor) savePlace(anchor);
});
