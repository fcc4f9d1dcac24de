"""Every limit on what visitors can make the server do. docs/hosting.md states them. Sizes are in bytes."""

from vitdemo.model.hardware import usable_memory

MB = 2**20

# Requests and uploads
PICTURE_FILE = 200 * MB
REQUEST_BODY = 1 * MB  # for any request that is not a file
REQUEST_VALUES = 10_000  # numbers, strings, keys and lists in a request's JSON
SWITCHES = 1000  # heads, layers and neurons that one request may switch off
REQUEST_LETTERS = 1000  # in any one string of a request
SESSION_LETTERS = 100  # in the name that a client gives its session of the HTTP API
SEARCH_LETTERS = 200
PHRASES, PHRASE_LETTERS = 100, 100
ARRIVING_FILES = 800 * MB  # for the unfinished uploads of all visitors together
STALL_BYTES, STALL_SECONDS = 32 * 1024, 15  # An upload that brings fewer bytes in this time is dropped.
API_UPLOADS = 1024 * MB  # for the HTTP API's files on disk
API_UPLOAD_SECONDS = 120
EXAMPLES = 500
SEARCHED_EXAMPLES, SEARCHED_PHOTOS = 12, 6  # Inside looks for a neuron's strongest patches in this many pictures.

# Caches. These sizes are for a machine with 16 GB of memory or more. A smaller one gets them in proportion.
_SHARE = min(1, usable_memory() / 16e9)
PICTURES = round(_SHARE * 256 * MB)  # of decoded pixels. A browser sends its picture again if it was dropped.
CACHED_PASSES = round(_SHARE * 256 * MB)  # Viewer components have caches of their own, of the same size.
CACHED_REPLIES = round(_SHARE * 64 * MB)
CACHED_PEAKS = round(_SHARE * 96 * MB)  # for neurons' strongest patches. A picture takes 0.2 MB in ViT-S/16.
MODELS = round(_SHARE * 450_000_000)  # parameters in memory
LARGEST_MODEL = MODELS * 4 // 9  # A larger model counts as this many parameters, so that any two fit.
PREFETCHED_MODEL = 100_000_000  # parameters of a model that is loaded before anyone asks for it
MODELS_AFTER_PREFETCH = round(_SHARE * 200_000_000)  # parameters in memory once that model is loaded

# Work queues. A "WAITING" limit counts the jobs that are running too.
ONE_CORE_GIGAFLOPS = 4  # A job of up to this cost always runs on one core.
ONE_CORE_GIGAFLOPS_BESIDE_A_BROWSER = 12  # This holds when a browser needs one of only two cores to paint.
INTERACTIVE_GIGAFLOPS = 40  # A job that costs more goes to the heavy queue.
INTERACTIVE_WAITING = 48  # The queues of one-core jobs and of timed jobs have as much room.
HEAVY_WAITING = 6
REVIEWS_WAITING = 4
FINE_WAITING = 32
FINE_PATIENCE = 5  # seconds for which a pass of a fine map gives way to other work
EXACT_LAYER_GIGAFLOPS = 2500  # The grid of heads keeps its estimates if one layer's exact effects would cost more.
LOADS_WAITING = 32
DECODES_WAITING = 64
DECODERS = 2  # threads. The largest picture takes 1 GB while it is decoded.
QUEUE = 200  # events in Gradio's own queue

# Talks
TALK_FILE, TALK_SCENES, TALK_PHOTOS, TALK_TITLE = 50 * MB, 100, 50, 300
TALK_EXERCISE_LETTERS = 1000  # in a scene's question, and again in its answer
TALK_PHOTO_PIXELS = 4_000_000

# Labelled folders to review. The size of one is limited by TRAINING_UPLOAD.
FOLDER_PICTURES = 10_000
FOLDER_FILES = 30_000  # of any kind. The server holds the name of each for as long as it has the folder.
FOLDERS, FOLDERS_DISK = 32, 2048 * MB  # for all visitors together
FOLDER_SECONDS = 30 * 60  # A folder is deleted when it has not been used for this long.
REVIEWED_PICTURES = 40_000  # in the folders whose reviews are kept. A folder counts once for each model.
PICTURES_OF_A_SMALL_REVIEW = 500  # No review counts as fewer.
CLASSES_WITH_FINDINGS = 20  # that a review keeps, and that its report may hold

# The tables of labels in one folder or zip, together
TABLE_FILES, TABLE_ROWS, TABLE_CELLS = 16 * MB, 150_000, 2_000_000

# Training
TRAINING_UPLOAD = 500 * MB  # for a zip, a set of pictures or a saved run
TRAINING_FILES = 1000
FORM_MEMORY = 300 * MB  # Past this total, the files of a form go to the disk as they arrive.
TRAINING_ZIP_FILES = 75_000  # MNIST has 70,000. A zip's classes are known only once every name has been read.
TRAINING_MINUTES = 5
TRAINING_GRACE = 90  # seconds for decoding before the training, and again for saving after it
TRAINING_ACTIVATIONS = 50_000_000  # values in a batch's tokens over all layers, which take about 2 GB
CORES_PER_TRAINING = 4  # The server trains one run at a time for each four cores.

# Runs
RUN_CLASSES = 100
RUN_TITLE = 400  # letters. A title lists every setting that was changed.
RUN_PARAMETERS = 100_000_000
RUN_ATTENTION = 150_000_000  # attention weights in one pass at the smallest patch size, which take 600 MB
RUN_RECORD = 8 * MB  # for the config.json of an uploaded run
RUN_RECORD_VALUES = 250_000  # in that file, which names each picture that was left out
RUNS_UNDER_WAY = 16  # that are downloading, waiting or training
RUN_DOWNLOADS = 4  # at a time. Each is a zip on disk until it has been sent.
RUNS_EACH = 12  # for one browser
RUNS_DISK = 8192 * MB
RUNS_SHARES = 10  # A browser gets RUNS_DISK divided by this, or one run if that is more.
