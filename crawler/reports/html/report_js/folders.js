// The URLs as a tree of folders, one level at a time.

// What comes after `folder` in a URL, if that is another folder. The first level is the sites.
function subfolderOf(url, folder) {
  const pattern = folder ? /^[^/?#]*\// : /^\w+:\/\/[^/]*\//;
  return url.slice(folder.length).match(pattern)?.[0] ?? "";
}

function breadcrumbs(folder) {
  const trail = make("p.url", link("a", address("folders", { all: 1 }), "All sites"));
  let path = "";
  for (let name; (name = subfolderOf(folder, path)); ) {
    path += name;
    trail.append(" › ", link("a", address("folders", { in: path }), withLetters(name)));
  }
  return trail;
}

function folderRow(path, name, numbers, most) {
  const errors = numbers.filter((n) => urls.group[n] === "error").length;
  return make("div.row.folder",
    make("div", link("a.url", address("folders", { in: path }), make("b", withLetters(name)))),
    errors > 0 && link("a.bad", address("urls", { under: path, group: "error" }), count(errors, "error")),
    meter(numbers.length / most, "good"),
    link("a.total", address("urls", { under: path }), count(numbers.length, "URL")));
}

function foldersView() {
  const folder = params.in ?? (data.origin && !params.all ? `${data.origin}/` : "");
  const inside = allNumbers.filter((n) => urls.url[n].startsWith(folder));
  const groups = largestGroups(inside, (n) => subfolderOf(urls.url[n], folder));
  const folders = groups.filter(([name]) => name);
  const files = groups.find(([name]) => !name)?.[1];
  const draw = ([name, numbers]) => folderRow(folder + name, name, numbers, folders[0][1].length);
  return [
    card("Site tree", breadcrumbs(folder), paged("folders", folders, (some) => some.map(draw))),
    files && urlsCard(`${count(files.length, "URL")} directly in this folder`, files),
  ];
}
