// What the page knows of the model in service, and how opinions are put on its scale.
//
// An opinion is `{stars}` out of five, or `{event}` with perhaps a `count`. It does not depend on the model,
// so it stays right when another is served.

import { get } from "./api.js";
import { number, speakOf } from "./words.js";

export const STARS = 5;
const LIKED = 4, DISLIKED = 2; // In stars, as the server judges them.

/** /v1/info, with the columns that the page has a use for. */
export const model = {};

/** Resolves to whether the model differs from the one that the page knew. */
export async function loadModel() {
  const info = await get("v1/info");
  const identity = JSON.stringify([info.catalog, info.feedback, info.scale, info.columns, info.posters]);
  const isNew = identity !== model.identity;
  const facets = Object.keys(info.values).filter((name) => name !== info.posters);
  const numeric = (pattern) => Object.keys(info.columns).find((name) => info.columns[name] === "number" && pattern.test(name));
  const genreColumn = facets.find((name) => /genre|categor/i.test(name)) ?? facets[0];
  const yearColumn = numeric(/^year$/);
  const runtimeColumn = numeric(/^runtime(_?minutes)?$/i);
  const asked = ["display_title", genreColumn, yearColumn, runtimeColumn, info.posters].filter(Boolean);
  Object.assign(model, info, { identity, genreColumn, yearColumn, runtimeColumn, asked, hasStars: info.feedback === "stars" });
  speakOf(info);
  return isNew;
}

const floor = () => Math.min(model.scale[0], 0);
const rounded = (value) => Number(value.toFixed(6));
export const starsOf = (rating) => rounded(((rating - floor()) * STARS) / (model.scale[1] - floor()));
export const ratingOf = (stars) => rounded(floor() + (stars * (model.scale[1] - floor())) / STARS);
export const outOf = (stars) => `${number(ratingOf(stars))} of ${number(model.scale[1])}`;

/** The opinion in a rating or event that is in this model's terms. */
export function opinionOf({ rating, event }) {
  if (rating === undefined) return { event };
  if (model.hasStars) return { stars: starsOf(rating) };
  return { event: rating > 0 ? "like" : "dislike", ...(!model.scale && { count: rating }) };
}

/** An opinion as this model can take it: without stars, they become a thumb. */
export function reactionOf({ stars, event, count }) {
  if (stars === undefined) return count !== undefined && !model.scale ? { rating: count } : { event };
  if (model.hasStars) return { rating: Math.max(ratingOf(stars), Math.min(model.scale[0], 0.5)) };
  return { event: stars >= LIKED ? "like" : stars <= DISLIKED ? "dislike" : "watched" };
}
