// Search, sort and page through all genes. Only one page of rows is ever in the document.
(async () => {
  const byId = (id) => document.getElementById(id);
  const bytes = Uint8Array.from(atob(byId("gene-data").textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { numeric, columns } = await new Response(unpacked).json();

  const table = byId("gene-table");
  const headers = [...table.tHead.rows[0].cells];
  const perPage = Number(table.dataset.rowsPerPage);
  const ranked = columns[0].map((_, row) => row);
  const textColumns = columns.filter((_, k) => !numeric[k]);
  const searchable = ranked.map((row) => textColumns.map((c) => c[row] ?? "").join("\n").toLowerCase());
  const collator = new Intl.Collator("en", { numeric: true });
  let sorted = ranked;
  let matching = ranked;
  let first = 0;

  function show() {
    const rows = matching.slice(first, first + perPage);
    table.tBodies[0].replaceChildren();
    for (const row of rows) {
      const line = table.tBodies[0].insertRow();
      columns.forEach((column, k) => {
        const cell = line.insertCell();
        cell.textContent = column[row] ?? "";
        cell.classList.toggle("number", numeric[k]);
      });
    }
    const [from, to, all] = [first + 1, first + rows.length, matching.length].map((n) => n.toLocaleString("en"));
    byId("shown").textContent = rows.length ? `${from} to ${to} of ${all}` : "No gene matches";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + perPage >= matching.length;
  }

  function search() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    matching = sorted.filter((row) => words.every((word) => searchable[row].includes(word)));
    first = 0;
    show();
  }

  function sortBy(k) {
    const sign = headers[k].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[k].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = numeric[k] ? columns[k].map((text) => Number(text?.replace("inf", "Infinity"))) : columns[k];
    const compare = numeric[k] ? (a, b) => (a > b) - (a < b) : collator.compare;
    // Empty cells go last either way.
    const filled = ranked.filter((row) => columns[k][row] !== null);
    filled.sort((a, b) => sign * compare(keys[a], keys[b]));
    sorted = filled.concat(ranked.filter((row) => columns[k][row] === null));
    search();
  }

  function turn(pages) {
    first += pages * perPage;
    show();
  }

  headers.forEach((header, k) => header.addEventListener("click", () => sortBy(k)));
  byId("search").addEventListener("input", search);
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  document.querySelector(".controls").hidden = false;
  search();
})();
