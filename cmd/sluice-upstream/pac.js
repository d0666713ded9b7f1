// The functions that a PAC script may call. Those that need the network or parse addresses come from Go.
(function (pac) {
  // Scripts ask for one name again in each rule.
  const memoize = resolve => {
    const answers = new Map();
    return host => {
      if (!(answers.get(host)?.until > Date.now())) {
        if (answers.size > 4096) answers.clear();
        answers.set(host, {address: resolve(host), until: Date.now() + 60000});
      }
      return answers.get(host).address;
    };
  };
  pac.dnsResolve = memoize(pac.dnsResolve);
  pac.dnsResolveEx = memoize(pac.dnsResolveEx);
  pac.isResolvableEx = host => dnsResolveEx(host) !== "";
  // The first argument of isInNetEx is an address list or a host name.
  const isInPrefix = pac.isInNetEx;
  pac.isInNetEx = (host, prefix) => !!host && isInPrefix(/[;:]/.test(host) ? host : dnsResolveEx(host), prefix);
  pac.alert = () => {};
  pac.isPlainHostName = host => !/[.:]/.test(host);
  pac.dnsDomainIs = (host, domain) => host.endsWith(domain.toLowerCase());
  pac.localHostOrDomainIs = (host, full) => host === full || isPlainHostName(host) && full.startsWith(host + ".");
  pac.dnsDomainLevels = host => host.split(".").length - 1;
  pac.isResolvable = host => dnsResolve(host) !== null;
  pac.convert_addr = address => address.split(".").reduce((sum, part) => sum << 8 | part, 0);
  pac.isInNet = (host, network, mask) => {
    const address = host && dnsResolve(host);
    return !!address && ((convert_addr(address) ^ convert_addr(network)) & convert_addr(mask)) === 0;
  };
  pac.shExpMatch = (text, pattern) =>
    new RegExp("^" + pattern.replace(/[.+^${}\\]/g, "\\$&").replace(/\*/g, ".*").replace(/\?/g, ".") + "$").test(text);

  // range makes a function whose arguments are one moment or two, and then perhaps "GMT".
  // Given a moment's arguments, measure returns it and the present as comparable numbers.
  const range = (isSingle, measure) => (...args) => {
    const zone = args[args.length - 1] === "GMT" && args.pop() ? "getUTC" : "get";
    const now = field => new Date()[zone + field]();
    const single = isSingle(args), half = single ? args.length : args.length / 2;
    const [from, present] = measure(args.slice(0, half), now), [to] = measure(args.slice(-half), now);
    return from <= to ? from <= present && present <= to : present >= from || present <= to;
  };
  const sum = pairs => [0, 1].map(i => pairs.reduce((total, pair) => total + pair[i] * pair[2], 0));
  const month = name => "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC".indexOf(name) / 3;
  const datePart = (value, now) =>
    isNaN(value) ? [month(value), now("Month"), 32] : value > 31 ? [value, now("FullYear"), 400] : [value, now("Date"), 1];
  pac.weekdayRange = range(args => args.length === 1, ([day], now) => ["SUNMONTUEWEDTHUFRISAT".indexOf(day) / 3, now("Day")]);
  pac.timeRange = range(args => args.length === 1,
    (parts, now) => sum(parts.map((part, i) => [part, now(["Hours", "Minutes", "Seconds"][i]), 60 ** (2 - i)])));
  pac.dateRange = range(args => new Set(args.map(value => datePart(value, () => 0)[2])).size === args.length,
    (parts, now) => sum(parts.map(part => datePart(part, now))));
})(this);
