// The chosen gene's values: a row of dots for each group, with a bar at its median.
function showValues(chart, values, groups, samples) {
  chart.replaceChildren();
  const known = (values ?? []).filter((value) => value !== null);
  const [width, left, right] = [chart.clientWidth || 480, 120, 14];
  const rowHeight = Math.max(22, Math.min(48, 110 / groups.length));
  const bottom = rowHeight * groups.length;
  const write = (text, attributes) => Object.assign(svg("text", attributes, chart), { textContent: text });
  chart.setAttribute("viewBox", `0 0 ${width} ${bottom + 36}`);
  if (!known.length) return write("The page holds no values of this gene.", { x: 0, y: bottom / 2 });

  const [low, high] = [Math.min(...known) - 0.1, Math.max(...known) + 0.1];
  const place = (value) => left + ((width - left - right) * (value - low)) / (high - low);
  const gap = [0.1, 0.2, 0.5, 1, 2, 5].find((size) => (high - low) / size < 7) ?? Math.ceil((high - low) / 6);
  for (let tick = Math.ceil(low / gap); tick * gap <= high; tick++) {
    const x = place(tick * gap);
    svg("path", { d: `M${x},0V${bottom}`, class: "grid" }, chart);
    write(Number((tick * gap).toFixed(1)), { x, y: bottom + 14, "text-anchor": "middle" });
  }
  write("log2 expression", { x: (left + width - right) / 2, y: bottom + 31, "text-anchor": "middle" });
  groups.forEach(({ name, color, samples: members }, row) => {
    const y = rowHeight * (row + 0.5);
    const own = members.filter((sample) => values[sample] !== null).sort((a, b) => values[a] - values[b]);
    const short = name.length > 16 ? `${name.slice(0, 7)}…${name.slice(-8)}` : name;
    svg("title", {}, write(short, { x: left - 8, y: y + 4, "text-anchor": "end" })).textContent = name;
    own.forEach((sample, k) => {
      const cy = y + 0.6 * rowHeight * (((0.5 + 0.618 * k) % 1) - 0.5);
      const dot = svg("circle", { cx: place(values[sample]), cy, r: 3.5, fill: color }, chart);
      svg("title", {}, dot).textContent = `${samples[sample]}: ${values[sample]}`;
    });
    if (!own.length) return;
    const median = (values[own[(own.length - 1) >> 1]] + values[own[own.length >> 1]]) / 2;
    svg("path", { d: `M${place(median)},${y - 0.4 * rowHeight}v${0.8 * rowHeight}`, class: "median" }, chart);
  });
}
