// The parts that the views are built from.

const PAGE_SIZE = 100;

// `kind` is a tag and its classes, as in "p.dim". Strings become text nodes, so nothing from a
// crawled page is ever read as markup.
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

function link(kind, href, ...children) {
  return Object.assign(make(kind, ...children), { href });
}

function button(label, onclick) {
  return Object.assign(make("button", label), { type: "button", onclick });
}

// It leads to the URL's details. What the table lacks may be no URL at all, and stays text.
function urlLink(reference) {
  if (typeof reference !== "number") return make("span.url", short(reference));
  return link("a.url", detailsAddress(reference), nameOf(reference));
}

const statusBadge = (n) => make(`span.badge.${toneOf(n)}`, urls.status[n]);
const card = (title, ...children) => make("section.card", make("h2", title), ...children);

// A command between backticks, or an option, is kept on one line.
function sentence(kind, text) {
  const parts = text.split(/(`[^`]+`|\B--[a-z-]+)/);
  return make(kind, ...parts.map((part, i) => (i % 2 ? make("code", part.replaceAll("`", "")) : part)));
}

const sentenceList = (texts) => make("ul", ...texts.map((text) => sentence("li", text)));

function meter(share, tone) {
  const fill = make(`span.${tone}`);
  fill.style.width = `${100 * share}%`;
  return make("span.meter", fill);
}

// Each row has a label, an address, a value, a tone, and perhaps a text for the value.
function bars(key, rows) {
  const most = rows.reduce((largest, row) => Math.max(largest, row.value), 1);
  const draw = ({ label, href, value, tone, text }) =>
    link("a.bar", href, make("span.url", label), meter(value / most, tone), make("b", text ?? number(value)));
  return paged(key, rows, (some) => some.map(draw), 12);
}

function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight;
}

// Shows a list a page at a time. `key` names it in the history, and `draw` gives a page's elements.
function paged(key, items, draw, pageSize = PAGE_SIZE) {
  if (items.length <= pageSize) return make("div", ...draw(items));
  const last = Math.ceil(items.length / pageSize);
  const body = Object.assign(make("div"), { tabIndex: -1 });
  const range = make("span.dim");
  const field = Object.assign(make("input"), { type: "number", min: 1, max: last });
  const previous = button("Previous", () => turnTo(place.pages[key] - 1));
  const next = button("Next", () => turnTo(place.pages[key] + 1));

  function show(wanted) {
    const page = Math.min(Math.max(Math.round(wanted) || 1, 1), last);
    const start = (page - 1) * pageSize;
    const some = items.slice(start, start + pageSize);
    place.pages[key] = field.value = page;
    // A disabled button would lose the keyboard's focus.
    previous.setAttribute("aria-disabled", page === 1);
    next.setAttribute("aria-disabled", page === last);
    range.textContent = `${number(start + 1)}–${number(start + some.length)} of ${number(items.length)}`;
    body.replaceChildren(...draw(some));
  }

  function turnTo(page) {
    show(page);
    if (body.getBoundingClientRect().top < 0) body.scrollIntoView();
    if (!isOnScreen(pager)) (body.querySelector("a, summary") ?? body).focus({ preventScroll: true });
    savePlaceSoon();
  }

  field.onchange = () => turnTo(field.valueAsNumber);
  show(place.pages[key]);
  const pager = make("div.pager", range, previous, make("label", "Page ", field, ` of ${number(last)}`), next);
  return make("div", body, pager);
}

// A row that opens. Its heading holds no link, so a click anywhere on it opens it.
function fold(key, heading, content, startsOpen = false) {
  const details = make("details", make("summary", ...heading));
  const fill = () => {
    if (details.open && details.children.length === 1) details.append(make("div.inside", ...content()));
  };
  details.open = place.open[key] ?? startsOpen;
  fill();
  details.ontoggle = () => {
    if (!details.isConnected) return;
    fill();
    place.open[key] = details.open;
    savePlaceSoon();
  };
  return details;
}

function searchField(label, onChange) {
  const field = Object.assign(make("input"), { type: "search", value: params.q ?? "", spellcheck: false });
  field.oninput = () => {
    setParams({ q: field.value });
    onChange();
  };
  return make("label.search", label, field);
}

// `options` are [value, text] pairs, the default first.
function selectField(label, name, options, onChange) {
  const select = make("select", ...options.map(([value, text]) => new Option(text, value)));
  const wanted = params[name] ?? "";
  if (!options.some(([value]) => value === wanted)) select.append(new Option(wanted, wanted));
  select.value = wanted;
  select.name = name;
  select.onchange = () => {
    setParams({ [name]: select.value });
    onChange();
  };
  return make("label", label, select);
}

// Shows a filter that a link has set, and that has no field of its own.
function chosenFilter(name, text) {
  if (!params[name]) return null;
  return make("p.chosen", make("span", text), button("Clear this filter", () => {
    savePlace();
    location.hash = address(view, { ...params, [name]: "" });
  }));
}

function liveText() {
  const element = make("p.result");
  element.setAttribute("role", "status");
  return element;
}
