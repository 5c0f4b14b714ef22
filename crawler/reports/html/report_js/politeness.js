// Each host's requests against its limits.

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function chart(values, limit, caption) {
  const top = 1.15 * (Math.max(limit ?? 0, ...values) || 1);
  const y = (value) => 100 * (1 - value / top);
  const svg = shape("svg", {
    viewBox: `0 0 ${values.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": caption,
  });
  svg.append(...values.map((v, x) => shape("rect", { x: x + 0.08, y: y(v), width: 0.84, height: 100 - y(v) })));
  if (limit) svg.append(shape("line", { x1: 0, x2: values.length, y1: y(limit), y2: y(limit) }));
  return make("div", svg, make("p.note", caption));
}

function rateText(host) {
  const fastest = `up to ${rounded(Math.max(...host.rates))} a second`;
  if (!host.areLimitsKnown) return fastest;
  if (!host.delay) return `no delay, ${fastest}`;
  const gap = host.shortestGap === null ? "" : `, least gap ${number(host.shortestGap)} s`;
  return `${host.fromRobots ? "Crawl-delay" : "delay"} ${number(host.delay)} s${gap}`;
}

function hostRow(host) {
  const limit = host.areLimitsKnown ? host.perHost : null;
  return make("div.host",
    make("div", make("b.url", host.host),
      make("p.note", `${count(host.requests, "request")} in ${number(host.seconds)} s`),
      !host.areLimitsKnown && make("p.note", "The limits have been changed since.")),
    chart(host.rates, host.delay ? 1 / host.delay : null, `Rate: ${rateText(host)}`),
    chart(host.peaks, limit, `In flight: ${limit ? `limit ${limit}, ` : ""}peak ${Math.max(...host.peaks)}`));
}

function politenessCard(pageSize) {
  if (!data.hosts.length) {
    return card("Politeness", make("p.note",
      "This crawl has no record of its requests. It sent none, or it was made by Mannerly 0.1.0, which kept none."));
  }
  const total = data.hosts.reduce((sum, host) => sum + host.requests, 0);
  return card("Politeness",
    make("p.note", `The last run sent ${count(total, "request")} to ${count(data.hosts.length, "host")},` +
      " counting robots.txt, retries and the requests of rendered pages. Dashed lines are the limits."),
    paged("hosts", data.hosts, (some) => some.map(hostRow), pageSize));
}
