// What the server tells the page. The types are checked by `make check`; nothing here runs.

/**
 * From app/services/offers.py.
 * @typedef {object} Model
 * @property {string} name
 * @property {string} title
 * @property {number} parameters In millions.
 * @property {number[]} input_size Height and width.
 * @property {boolean} is_vit
 * @property {string} class_set Two models with the same one have the same classes.
 * @property {boolean} has_fixed_grid Whether it squeezes every picture to the shape of its input.
 * @property {boolean} is_hybrid
 * @property {number[]} patch_sizes
 * @property {number} patch_size The one that it was trained at.
 * @property {number} depth
 * @property {number} heads
 * @property {number} classes
 * @property {boolean} reads_text Whether its classes are typed.
 * @property {string} group How it learned.
 * @property {string} [about] A line on that.
 * @property {string[]} assumptions What its source did not say.
 * @property {number} [accuracy] On ImageNet.
 * @property {number} [megabytes]
 * @property {boolean} [downloaded]
 */

/** @typedef {{ name: string, label: string, description: string, family: string }} MapKind */

/**
 * What a scene may choose from.
 * @typedef {object} Catalogue
 * @property {string[]} examples
 * @property {Model[]} models
 * @property {string} model The default.
 * @property {MapKind[]} kinds
 * @property {Record<string, string[]>} example_phrases
 * @property {string[]} other_phrases For any other picture.
 * @property {{ count: number, letters: number }} phrase_limits
 * @property {{ depends_on: string[], aside: { name: string, depends_on: string[] } | null }[]} steps Of Inside.
 */

/**
 * From app/page.py.
 * @typedef {object} OtherSetup
 * @property {Record<string, { text: string, licence_url: string }>} credits For the examples whose licence requires one.
 * @property {string} phrase_separators Each of its characters ends a typed phrase.
 * @property {string} examples_version
 * @property {string} palette
 * @property {string} signed_palette
 * @property {import("../viewer/colours.js").Overlays} overlays
 * @property {number} picture_pixels As many as the server keeps.
 * @property {number} picture_limit
 * @property {number} folder_pictures The most in a labelled folder.
 * @property {boolean} is_whole_page
 * @property {{ hosts: string | null, tour: boolean, format: number, bytes: number, scenes: number, photos: number, letters: number }} talks
 * @property {Record<string, Record<string, string | number>>} recipes
 * @property {{ bytes: number, files: number, models: string[], is_temporary: boolean }} training
 */

/** @typedef {Catalogue & OtherSetup} Setup */

/**
 * One save of a run, from loading/saved_runs.py.
 * @typedef {object} Point
 * @property {number} step
 * @property {number} epoch
 * @property {number} seconds
 * @property {number} used
 * @property {number | null} train_loss
 * @property {number | null} train_accuracy
 * @property {number} val_loss
 * @property {number} val_accuracy
 * @property {number} val_pictures
 */

/** @typedef {{ name: string, training: number, held_out: number, right: number | null }} ClassCount */

/** @typedef {{ recipe: string, per_class: number, epochs: number }} LessonRun */

/**
 * From training/lesson.py.
 * @typedef {object} Lesson
 * @property {number} planned The number of runs.
 * @property {(LessonRun & { accuracy: number, pictures: number })[]} results
 * @property {(LessonRun & { percent: number }) | null} [under_way]
 */

/**
 * From app/tabs/train.py. Once it has saved, a run is a model too.
 * @typedef {object} RunState
 * @property {boolean} training
 * @property {boolean} [stopping]
 * @property {boolean} [is_saved]
 * @property {boolean} [finished]
 * @property {string | null} [error]
 * @property {string} [status] What it is waiting for.
 * @property {Point[]} history
 * @property {Lesson} [lesson]
 * @property {ClassCount[]} [counts]
 * @property {string[]} [cautions]
 * @property {string[]} [left_out]
 * @property {number} [left_out_count]
 */

/** @typedef {Model & RunState} Run */

export {};
