// Numbers and times, for people.

const LOCAL_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const formats = new Map();  // they are slow to make

export const zone = () => localStorage.zone ?? LOCAL_ZONE;
export const otherZone = () => zone() === "UTC" ? LOCAL_ZONE : "UTC";

export function switchZone() {
  if (zone() === "UTC") localStorage.removeItem("zone");
  else localStorage.zone = "UTC";
}

function formatOf(kind, locale, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new kind(locale, options));
  return formats.get(key);
}

// Swedish dates are ISO's.
export const timeParts = (ts, parts) =>
  formatOf(Intl.DateTimeFormat, "sv", {timeZone: zone(), ...parts}).format(1000 * ts);

export const DATE = {year: "numeric", month: "2-digit", day: "2-digit"};
export const CLOCK = {hour: "2-digit", minute: "2-digit"};

export const time = ts =>
  ts == null ? "–" : timeParts(ts, {...DATE, ...CLOCK, second: "2-digit", timeZoneName: "short"});

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return count(Math.round(seconds / size), unit);
}

export const whole = value => formatOf(Intl.NumberFormat, "en", {maximumFractionDigits: 0}).format(value);
export const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;

const digitsOf = value => Math.floor(Math.log10(Math.abs(value))) + 1;

// With enough digits to tell it from a value that is `apart` from it.
export function number(value, {isRate = false, apart = 0, signed = false} = {}) {
  if (value == null) return "–";
  const gaps = [apart, isRate && value > 0.9 ? 1 - value : 0].filter(Boolean);
  const needed = gaps.map(gap => digitsOf(value) - digitsOf(gap) + 2);
  const digits = value ? Math.max(3, digitsOf(isRate ? 100 * value : value) + 1, ...needed) : 1;
  const isExtreme = value && Math.abs(digitsOf(value) - 4) > 11;
  return formatOf(Intl.NumberFormat, "en", {
    style: isRate ? "percent" : "decimal",
    maximumSignificantDigits: Math.min(digits, isExtreme ? 6 : 12),
    notation: isExtreme ? "scientific" : "standard",
    signDisplay: signed ? "exceptZero" : "negative",
  }).format(value).replace("-", "−");
}

export const percent = value => value == null ? "–" : `${value > 0 && value < 0.0005 ? "<0.1" : +(100 * value).toFixed(1)}%`;
