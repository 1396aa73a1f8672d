// Wording, which follows what the catalog holds.

const FOR_FILMS = {
  item: "film",
  watchlist: "Watchlist",
  onWatchlist: "on your watchlist",
  tonight: "Your watchlist, for tonight",
  together: "Watching together",
  seen: "Seen",
  search: "Search a title or a mood",
  exports: "a Letterboxd or IMDb export",
};
const FOR_ANYTHING = {
  item: "item",
  watchlist: "Saved",
  onWatchlist: "saved for later",
  tonight: "Saved for later",
  together: "Choosing together",
  seen: "Tried",
  search: "Search, or describe it",
  exports: "a CSV file of items and ratings",
};

export const words = { ...FOR_ANYTHING };
export const speakOf = ({ films }) => Object.assign(words, films ? FOR_FILMS : FOR_ANYTHING);

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const listed = (parts) => new Intl.ListFormat("en").format(parts.filter(Boolean));
export const capitalized = (text) => text.replace(/^./, (first) => first.toUpperCase());
export const sentence = (text) => capitalized(text).replace(/[^.?!]$/, "$&.");
