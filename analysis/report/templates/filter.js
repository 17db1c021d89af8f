// The filter boxes' search. Every word must match, whatever its case.
const FILTER_WORD = /[\d.]+ (?:[kmgt]i)?b(?!\S)|\S+/g; // a size such as `1 KiB` is one word

// `name=value` is matched whole where some text has it so, and a number never matches part of a longer one.
function wordPattern(word, texts) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const whole = new RegExp(`(?<![^\\s./])${literal}(?!\\S)`);
  if (/=./.test(word) && texts.some((text) => whole.test(text))) return whole;
  const before = /^[\d.]+( .*)?$/.test(word) ? "(?<!\\d\\.?)" : "";
  const after = /(^|[=:/])-?[\d.]*\d$/.test(word) ? "(?!\\.?\\d|e[-+]\\d)" : "";
  return new RegExp(before + literal + after);
}

// Returns the items whose text matches the query.
function filterBy(query, items, textOf) {
  const tidy = (text) => text.toLowerCase().replace(/\s+/g, " ");
  const words = tidy(query).match(FILTER_WORD);
  if (!words) return items;
  const texts = items.map((item) => tidy(textOf(item)));
  const patterns = words.map((word) => wordPattern(word, texts));
  return items.filter((_, i) => patterns.every((pattern) => pattern.test(texts[i])));
}
