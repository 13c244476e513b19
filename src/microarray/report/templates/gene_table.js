// Search, sort and page through all genes. Only one page of rows is ever in the document.
function geneTable(columns, onChoose) {
  const table = byId("gene-table");
  const headers = [...table.tHead.rows[0].cells];
  const perPage = Number(table.dataset.rowsPerPage);
  const ranked = columns[0].cells.map((_, gene) => gene);
  const texts = columns.filter((column) => !column.numeric);
  const searchable = ranked.map((gene) => texts.map((c) => c.cells[gene]).join("\n").toLowerCase());
  const collator = new Intl.Collator("en", { numeric: true });
  let [sorted, matching, first, chosen, members] = [ranked, ranked, 0, -1, null];

  function show() {
    const genes = matching.slice(first, first + perPage);
    table.tBodies[0].replaceChildren();
    for (const gene of genes) {
      const row = table.tBodies[0].insertRow();
      Object.assign(row, { gene, tabIndex: 0 });
      columns.forEach((column, k) => {
        Object.assign(row.insertCell(), { textContent: column.cells[gene], className: headers[k].className });
      });
    }
    markChosen();
    const [from, to, all] = [first + 1, first + genes.length, matching.length].map((n) => n.toLocaleString("en"));
    byId("shown").textContent = genes.length ? `${from} to ${to} of ${all}` : "No gene matches";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + perPage >= matching.length;
  }

  function markChosen() {
    for (const row of table.tBodies[0].rows) row.setAttribute("aria-current", row.gene === chosen);
  }

  function search() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const fits = (gene) => (!members || members.has(gene)) && words.every((word) => searchable[gene].includes(word));
    [matching, first] = [sorted.filter(fits), 0];
    show();
  }

  function sortBy(k) {
    const { cells, numeric } = columns[k];
    const sign = headers[k].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[k].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = numeric ? cells.map((text) => Number(text.replaceAll(",", "").replace("inf", "Infinity"))) : cells;
    const compare = numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
    // Empty cells go last either way.
    const filled = ranked.filter((gene) => cells[gene]).sort((a, b) => sign * compare(keys[a], keys[b]));
    sorted = filled.concat(ranked.filter((gene) => !cells[gene]));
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
  table.tBodies[0].addEventListener("click", (event) => onChoose(event.target.closest("tr").gene));
  table.tBodies[0].addEventListener("keydown", (event) => {
    const row = event.target;
    const act = {
      Enter: () => onChoose(row.gene),
      " ": () => onChoose(row.gene),
      ArrowDown: () => row.nextElementSibling?.focus(),
      ArrowUp: () => row.previousElementSibling?.focus(),
    }[event.key];
    if (act) event.preventDefault();
    act?.();
  });
  search();

  return {
    // Mark a gene's row, and bring it into view.
    choose(gene) {
      chosen = gene;
      if (matching.slice(first, first + perPage).includes(gene)) return markChosen();
      if (!matching.includes(gene)) {
        byId("search").value = "";
        search();
      }
      first = perPage * Math.floor(matching.indexOf(gene) / perPage);
      show();
    },
    // Show these genes alone, or with null all.
    restrict(genes) {
      members = genes && new Set(genes);
      byId("search").value = "";
      search();
    },
  };
}
