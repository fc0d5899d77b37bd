// A table that sorts either way by any column, and shows its rows a part at a time.

const ROWS_AT_FIRST = 25;
const ROWS_IN_PRINT = 2000;
const PAPER_WIDTH = 680; // in pixels, within the margins of A4 or Letter
const alphabetically = new Intl.Collator("en", { numeric: true }).compare;

const lengthClass = (text) => (text.length > LONG_NAME ? "long" : "short");
const textCell = (text, children = unbroken(text)) => html("td", { class: lengthClass(text) }, children);

/** Note by how much each table of a model must shrink in print, where it can neither scroll nor split its names. */
function fitTablesToPaper() {
  document.body.classList.add("measuring");
  const tables = [...document.querySelectorAll(".stacked table")];
  const widths = tables.map((table) => table.offsetWidth);
  tables.forEach((table, place) => table.style.setProperty("--fit", Math.min(PAPER_WIDTH / widths[place], 0.8)));
  document.body.classList.remove("measuring");
}

/**
 * Fill `holder` with a table of `rows`, first sorted by the column numbered `sortedBy`.
 * A column has a `title` and a `value` for each row. It has a `format` if that is a number, and may
 * have a `cell` to show in its place. A column that `isProse` wraps between words.
 * On a narrow screen or in print each row becomes a card, in which only the `isLead` cells go without their titles.
 */
function sortableTable(holder, columns, rows, sortedBy = null) {
  let length = ROWS_AT_FIRST;
  const body = html("tbody", {});
  const count = html("span", { class: "soft" });
  const more = html("button", { onclick: () => show((length *= 4)) }, ["Show more"]);
  const classes = (column) => [column.format && "number", column.isLead && "lead", column.isProse && "prose"].filter(Boolean);
  // The headings are made once, so that they keep the keyboard's focus.
  const headings = columns.map((column, place) =>
    html("th", { scope: "col", class: classes(column).join(" ") }, [
      html("button", { onclick: () => sort(place) }, [column.title]),
    ]),
  );

  function cell(column, row) {
    const text = (column.format ?? String)(column.value(row) ?? (column.format ? null : ""));
    const made = textCell(text, column.cell?.(row));
    made.dataset.title = column.title;
    made.classList.add(...classes(column));
    return made;
  }

  function show(number) {
    const shown = rows.slice(0, number);
    refill(body, shown.map((row) => html("tr", {}, columns.map((column) => cell(column, row)))));
    if (number >= rows.length && document.activeElement === more) count.focus({ preventScroll: true });
    more.hidden = number >= rows.length;
    count.textContent = rows.length > ROWS_AT_FIRST ? ` ${whole(shown.length)} of ${whole(rows.length)}` : "";
  }

  function sort(place) {
    const { value, format } = columns[place];
    const before = headings[place].getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : format) ? -1 : 1;
    const compare = format ? (a, b) => a - b : alphabetically;
    const isBlank = (row) => (value(row) ?? "") === "";
    rows = [...rows].sort((a, b) => isBlank(a) - isBlank(b) || sign * compare(value(a), value(b)));
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[place].setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    show(length);
  }

  count.tabIndex = -1;
  const table = html("table", { class: "cards", style: `--columns: ${columns.length}` }, [html("thead", {}, [html("tr", {}, headings)]), body]);
  refill(holder, [html("div", { class: "sideways" }, [table]), html("div", { class: "more" }, [more, count])]);
  holder.classList.add("paged");
  holder.showRows = (isPrinting) => show(isPrinting ? Math.max(length, ROWS_IN_PRINT) : length);
  if (sortedBy === null) show(length);
  else sort(sortedBy);
}

addEventListener("beforeprint", () => {
  for (const holder of document.querySelectorAll(".paged")) holder.showRows(true);
  fitTablesToPaper();
});
addEventListener("afterprint", () => document.querySelectorAll(".paged").forEach((holder) => holder.showRows(false)));
