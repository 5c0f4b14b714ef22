// CSV downloads, by the same rules as the command's CSV.

const FORMULA = /^(?:[\s\x00-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])/;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const LONGEST_CELL = 32000;

// All are quoted, so that a spreadsheet that splits at semicolons cannot cut a formula out of one.
function csvCell(value) {
  const text = String(value ?? "").slice(0, LONGEST_CELL).replace(CONTROLS, " ");
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function csvButton(fileName, header, rows) {
  return button("Download CSV", () => {
    const lines = [header, ...rows()].map((row) => `${row.map(csvCell).join(",")}\r\n`);
    // Without the byte order mark, Excel reads UTF-8 as a legacy encoding.
    const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
    Object.assign(link("a", href), { download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
}
