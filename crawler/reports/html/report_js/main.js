// Draws the header, and the view that the address names.

const VIEWS = new Map([
  ["", { label: "Overview", draw: overviewView }],
  ["urls", { label: "URLs", draw: urlListView }],
  ["links", { label: "Broken links", draw: linkListView }],
  ["folders", { label: "Site tree", draw: foldersView }],
  ["politeness", { label: "Politeness", draw: () => [politenessCard(25)] }],
  ["url", { parent: "urls", draw: urlDetailsView }],
]);

function drawHeader() {
  const latest = data.latest && `last reply ${data.latest.slice(0, 16).replace("T", " ")} UTC`;
  const parts = [data.origin, data.ending.title, `${size(data.bytes)} read`, latest];
  document.getElementById("name").append(data.name);
  document.getElementById("outcome").append(parts.filter(Boolean).join(" · "));
  for (const [name, { label }] of VIEWS) {
    if (label) document.getElementById("views").append(link("a", address(name), label));
  }
}

function drawView() {
  clearTimeout(saveTimer);
  readHistory();
  if (!VIEWS.has(view)) view = "";
  const { label, parent, draw } = VIEWS.get(view);
  const leftOut = data.leftOut.length > 0 &&
    make("section.notice", make("h2", "Left out of this report"), sentenceList(data.leftOut));
  main.replaceChildren(...[leftOut, ...draw()].filter(Boolean));
  for (const tab of document.querySelectorAll("#views a")) {
    tab.setAttribute("aria-current", tab.getAttribute("href") === address(parent ?? view) ? "page" : "false");
  }
  const heading = view ? main.querySelector(".card h2").textContent : label;
  document.title = `${heading} · ${data.name}`;
}

drawHeader();
drawView();
restorePlace();
main.tabIndex = -1;
addEventListener("popstate", () => {
  drawView();
  main.focus({ preventScroll: true }); // the link that had the focus is gone
  restorePlace();
});
