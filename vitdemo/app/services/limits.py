"""Every bound on what visitors can make the server do. docs/hosting.md states them."""

MB = 2**20

PICTURE_FILE = 200 * MB
REQUEST_BODY = 1 * MB  # anything but a file
REQUEST_VALUES = 10_000  # numbers, strings, keys and lists in its JSON
REQUEST_LETTERS = 1000  # in any one string of it, such as a name
SESSION_LETTERS = 100  # in the name that a client gives its session of the HTTP API
SEARCH_LETTERS = 200
ARRIVING_FILES = 800 * MB  # on their way in, all visitors together
STALL_BYTES, STALL_SECONDS = 32 * 1024, 15  # an upload that brings fewer bytes in this time is dropped
API_UPLOADS = 1024 * MB  # on disk, for the HTTP API
API_UPLOAD_SECONDS = 120
PICTURES = 256 * MB  # decoded; a browser sends its picture again if it was dropped
TRACES = 256 * MB  # of passes; and as much again for those that Viewer components show
SHARED_REPLIES = 64 * MB  # about the examples
EXAMPLES = 500
PHRASES, PHRASE_LETTERS = 100, 100
MODELS = 450_000_000  # parameters held at once; a larger model counts as 200 million, so that any two fit
GUESSED_MODEL, GUESSED_MODELS = 100_000_000, 200_000_000  # one that is loaded ahead; all in memory after it

LIGHT_GIGAFLOPS = 4  # cheaper work stays on one core
LIGHT_GIGAFLOPS_BESIDE_A_BROWSER = 12  # when it needs one of only two cores to paint
QUICK_GIGAFLOPS = 40  # more expensive work goes to the slow queue
QUICK_WAITING = 48  # and as many light ones
SLOW_WAITING = 6
FINE_WAITING = 32
FINE_PATIENCE = 5  # seconds for which a pass of a fine map gives way to other work
LOADS_WAITING = 32
DECODES_WAITING = 64
DECODERS = 2  # the largest picture takes 1 GB while it is decoded
QUEUE = 200

TALK_FILE, TALK_SCENES, TALK_PHOTOS, TALK_TITLE = 50 * MB, 100, 50, 300
TALK_PHOTO_PIXELS = 4_000_000

FOLDER_PICTURES = 10_000  # in a labelled folder to review. Its bytes are those of a training upload.
FOLDER_FILES = 30_000  # of any kind. The server holds the name of each for as long as it has the folder.
FOLDERS, FOLDERS_DISK = 32, 2048 * MB  # all visitors together
FOLDER_SECONDS = 30 * 60  # unused, after which it is deleted
REVIEWS_WAITING = 4
REVIEW_VALUES = 30_000  # in the JSON of a question about one, which may list the patches of 20 erasures

TRAINING_UPLOAD = 500 * MB  # a zip, a set of pictures or a run
TRAINING_FILES = 1000
FORM_MEMORY = 300 * MB  # of those files, as they arrive; the rest go to the disk
TRAINING_ZIP_FILES = 75_000  # MNIST has 70,000. Its classes are known only once every name has been read.
TRAINING_MINUTES = 5
TRAINING_GRACE = 90  # seconds to decode before, and to save after
TRAINING_ACTIVATIONS = 50_000_000  # numbers in a batch's tokens, over all layers: about 2 GB
CORES_PER_TRAINING = 4  # one run at a time for each four cores
RUN_CLASSES = 100
RUN_TITLE = 400  # letters: it lists every setting that was changed
RUN_PARAMETERS = 100_000_000
RUN_ATTENTION = 150_000_000  # weights in one pass at its finest patch size: 600 MB
RUN_RECORD = 8 * MB  # the config.json of an uploaded run
RUN_RECORD_VALUES = 250_000  # in that file, which names each picture that was left out
RUNS_UNDER_WAY = 16  # downloading, waiting or training
RUN_DOWNLOADS = 4  # at a time: each is a zip on disk until it has been sent
RUNS_EACH = 12
RUNS_DISK = 8192 * MB
RUNS_SHARES = 10  # a browser gets one of so many shares of that, or one run if that is more
