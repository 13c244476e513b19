// Links the figures, the gene table and the gene sets. A gene is known by its rank.
function byId(id) {
  return document.getElementById(id);
}

function svg(tag, attributes, parent) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// For browsers whose style sheets can't open a fold.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll(".more:not([open])");
  closed.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});

(async () => {
  const bytes = Uint8Array.from(atob(byId("page-data").textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { columns, figures, values, groups, samples, sets } = await new Response(unpacked).json();
  const cell = (name, gene) => columns.find((column) => column.name === name)?.cells[gene];
  const nameOf = (gene) => {
    const [symbol, own] = [cell("symbol", gene), cell("gene", gene)];
    return symbol && symbol !== own ? `${symbol} (${own})` : own;
  };
  const factsOf = (gene) =>
    columns
      .filter((column) => column.numeric && !column.minor && column.cells[gene])
      .map((column) => `${column.title} ${column.cells[gene]}`)
      .join(", ");

  for (const control of document.querySelectorAll(".controls")) control.hidden = false;
  for (const menu of document.querySelectorAll("select.variants")) {
    const plots = menu.closest("figure").querySelectorAll(".plot");
    menu.addEventListener("change", () => plots.forEach((plot, k) => (plot.hidden = k !== menu.selectedIndex)));
  }
  for (const search of document.querySelectorAll(".find-rows")) {
    search.addEventListener("input", () => {
      const wanted = search.value.trim().toLowerCase();
      const has = (element) => element.textContent.toLowerCase().includes(wanted);
      for (const row of search.closest("figure").querySelectorAll("tbody tr")) {
        row.hidden = !has(row);
        for (const fold of row.querySelectorAll("details")) fold.open = wanted !== "" && has(fold);
      }
    });
  }
  const grid = Number(byId("page-data").dataset.grid);
  const genePlots = [];
  for (const plot of document.querySelectorAll(".plot")) {
    const dots = figures[plot.dataset.figure];
    if (dots?.names) pointable(plot, dots, grid, (sample) => dots.names[sample]);
    else if (dots) {
      // The table's numbers are not those of another contrast's plot.
      const describe = plot.closest("#explorer") && !plot.dataset.figure.startsWith("volcano_") ? (gene) => `${nameOf(gene)}\n${factsOf(gene)}` : nameOf;
      genePlots.push(pointable(plot, dots, grid, describe, choose));
    }
  }
  if (!columns.length) return;

  const table = geneTable(columns, choose);
  let set = null;

  function choose(gene) {
    if (set && !set.includes(gene)) chooseSet("");
    table.choose(gene);
    genePlots.forEach((plot) => plot.choose(gene));
    const standing = cell("significant", gene) === "yes" ? "Significant" : "Not significant";
    byId("chosen-name").textContent = nameOf(gene);
    byId("chosen-facts").textContent = `${[standing, factsOf(gene)].filter(Boolean).join(": ")}. ${cell("description", gene) ?? ""}`;
    showValues(byId("chosen-values"), values[gene], groups, samples);
  }

  function chooseSet(number) {
    byId("gene-set").value = number;
    set = sets[number] ?? null;
    table.restrict(set);
    genePlots.forEach((plot) => plot.mark(set ?? []));
    if (set?.length) choose(set[0]);
  }

  byId("gene-set")?.addEventListener("change", (event) => chooseSet(event.target.value));
  for (const name of document.querySelectorAll("[data-set]")) {
    const button = Object.assign(document.createElement("button"), { textContent: name.textContent });
    name.replaceChildren(button);
    button.addEventListener("click", () => {
      chooseSet(name.dataset.set);
      byId("gene-set").focus({ preventScroll: true });
      byId("explorer").scrollIntoView();
    });
  }
  choose(0);
})();
