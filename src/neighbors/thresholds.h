/* Every threshold of the detectors, with its reason. Those for the cache were tuned with
 * bench/scorecard.py on seeds below 1,000: run it after any change. A ratio is new ÷ old. */
#pragma once

// clang-format off
#define MIN_FRAME_LENGTH        0.25  /* of the frame before: a run's last one holds too little */

/* Waiting for a CPU, a disk or memory */
#define WAIT_SMOOTHING_SECONDS  1.5   /* one interval's waits are bursty */
#define MIN_WAIT_IMPACT         0.10  /* a smaller loss is ordinary sharing */
#define MIN_WAITING_TASKS       0.01  /* a nearly idle victim's impact is a ratio of tiny times */
#define NEGLIGIBLE_TASKS        1e-4  /* a hundredth of that is not worth remembering by holder */
#define MIN_WAIT_SECONDS        1.5   /* a passing burst is no finding */
#define WAIT_HYSTERESIS         0.5   /* of both minima, to end a finding: it must not flap */
#define MIN_CROWD_IMPACT        0.25  /* many small neighbours together: on a busy host they are */
#define MIN_CROWD_TASKS         0.05  /* ... the ordinary state, so both minima are higher */
#define MAX_SHARE_OF_CROWD      0.67  /* one neighbour with more is no crowd, and is named alone */
#define CROWD_COVERAGE          0.8   /* of their waits, under the parent that is named for them */
#define MIN_LISTED_SHARE        0.25  /* of the worst process's waits: others are left unnamed */
#define REQUEST_MARGIN          1.1   /* times its CPU request: a use within it is within the request */
#define LIGHT_CPUS              0.45  /* a spinner waits whenever a neighbour this light runs, */
#define LIGHT_CPU_RATIO         0.75  /* ... if it is also lighter than the victim, */
#define LIGHT_MAX_IMPACT        0.5   /* ... but losing half of its speed is harm all the same */

/* Requests */
#define MIN_REQUEST_DELAY_MS    1.0   /* for each request: no client notices less, */
#define MIN_DELAY_MS_A_SECOND   200   /* ... unless all the delays add up to this */
#define MIN_SLOW_DELAY_MS       10.0  /* in one request of a hundred */
#define ROLE_SMOOTHING_SECONDS  5.0   /* requests may be watched for only a tenth of the time */
#define MIN_REQUEST_CPU_SHARE   0.3   /* of a server's CPU time; the rest is between requests */
#define MAX_TIER_RATIO          10    /* of two tiers' requests: beyond it one mostly serves others */
#define SPINNING_TASKS          0.9   /* running or ready: it wants all of a CPU */
#define HOG_TASKS               1.5   /* likewise: more than one thread that only sends requests */

/* Reading the counters */
#define MIN_COVERAGE            0.05  /* a count scaled up from less of the interval is a guess */
#define MIN_ACTIVE_CPUS         0.05  /* below it, IPC is that of waking up with a cold cache */
#define NOMINAL_HZ              2.5e9 /* for logs without times or cycles; it only sets a scale */
#define MISSES_PER_BYTE_HELD    2     /* a second: ranks occupancy beside traffic */
#define MAX_SUSPECTS            16    /* in a domain: every slowed victim is tested against each */

/* A victim's baseline */
#define LEARNING_FRAMES         2     /* one frame may be a start-up or an outlier */
#define NEW_PHASE_FRAMES        3     /* of being faster, so that one lucky frame resets nothing */
#define BASELINE_WEIGHT         0.15  /* of a new frame: it follows a drift, and not the noise */
#define CREEP_MPKI_RATIO        1.1   /* slower with more misses may be a culprit ramping up, */
#define CREEP_WEIGHT            0.02  /* ... which the baseline must not learn as normal */
#define INITIAL_NOISE           0.03  /* of CPI: the middle of the model's 1% to 5% */
#define NOISE_WEIGHT            0.1   /* of a new frame: one step is a poor estimate */
#define STEP_TO_DEVIATION       0.886 /* √π ÷ 2: from the mean step of Gaussian noise to its σ */
#define MIN_CPI_RISE            0.10  /* a smaller loss is not worth a finding, */
#define NOISE_DEVIATIONS        2.5   /* ... nor is one that noise often reaches */
#define CLEAR_MARGINS           2     /* a difference of that many margins is another phase */

/* Whether the victim's CPI went with a suspect's cache use */
#define SHORT_WINDOW            10    /* frames: few enough for a step to dominate them */
#define LONG_WINDOW             32    /* frames that are kept, a bit each: for a gradual loss */
#define FRESH_FRAMES            6     /* a rise that explained nothing by then does not later */
#define MAX_GAP_FRAMES          2     /* changes inside a longer gap need not have coincided */
#define MIN_CORRELATION         0.80  /* bystanders reach lower ones by chance, */
#define MIN_LONG_CORRELATION    0.9   /* ... and in a long window any two trends correlate */
#define MIN_TRAFFIC_RISE        3e6   /* lines a second: less evicts too little to matter, */
#define MIN_OCCUPANCY_RISE      (2 << 20) /* ... and likewise in bytes */
#define MIN_STEP_RATIO          1.5   /* highest ÷ lowest frame: a steady user's noise is less, */
#define MIN_MEAN_STEP_RATIO     1.4   /* ... and means lie closer together than extremes do */
#define TIED_CORRELATION        0.7   /* the known culprits then explain most of the loss */
#define CORRELATION_SLACK       0.05  /* by which they may beat a suspect through noise alone */
#define STEP_TOLERANCE          0.15  /* of a step: the two are not read at the same instant */
#define NO_TRAFFIC_YET          0.08  /* of a step: a little traffic can do harm, but none cannot */
#define SUDDEN_LOSS             0.7   /* of the loss within four frames is a step, not a creep */
#define NEAR_LEVEL              0.3   /* of a step: that near to one end counts as being there */
#define TREND_FRAMES            4     /* before the suspect's rise: older ones show no trend then */
#define MAX_HARMLESS_FRAMES     2     /* of high use with a well victim: more clear the suspect */

/* Whether the victim was hurt, and did not change by itself */
#define MIN_MEAN_LOSS           0.8   /* margins: the means include the frames of the change */
#define EVICTED_MPKI_RATIO      1.15  /* eviction turns hits into misses */
#define MAX_REFERENCES_RATIO    1.12  /* one that asks the cache for more is in a new phase, */
#define MAX_OCCUPANCY_RATIO     1.2   /* ... as is one that holds more of it */
#define MAX_WORK_RATIO          1.2   /* ... or runs more instructions a second */
#define EMPTIED_OCCUPANCY_RATIO 0.25  /* outweighs those signs of a new phase */
#define KEPT_OCCUPANCY_RATIO    0.95  /* within the noise of a reading: nothing was evicted */
#define LOST_OCCUPANCY_RATIO    0.85  /* beyond that noise: evicted, whatever the misses cost */
#define LATE_EVICTION_RATIO     0.6   /* a single later reading has to be clearer than a mean */
#define TYPICAL_MISS_CYCLES     180   /* tells more misses (cache) from slower ones (bandwidth) */
#define MAX_MISS_CYCLES         600   /* a loss that needs dearer misses has another cause */
#define SATURATING_LINES        30e6  /* a second, 2 GB/s: enough to queue up others' misses */
#define MEMORY_BOUND_MPKI       5     /* with fewer misses, their latency hardly matters */
#define SAME_MPKI_RATIO         0.97  /* queued misses are no fewer, allowing for noise */
#define QUEUED_MIN_LOSS         1.5   /* margins: without more misses, CPI is the only evidence */

/* Whether the suspect's rise is its own doing: a fellow victim's misses rise too */
#define BUSIER_CPU_RATIO        1.5   /* being evicted adds little CPU time, */
#define BUSIER_REFERENCES_RATIO 1.3   /* ... and no cache references */
#define GROWTH_REFERENCES_RATIO 1.5   /* stricter, as occupancy also grows into room left free */
#define HEAVIER_RATIO           2     /* the victim's misses per CPU, where references are unknown */

/* A named culprit */
#define GRACE_FRAMES            2     /* for which it outlasts its evidence: findings do not flap */
#define GAP_FRAME_WEIGHT        0.25  /* a gap in the counts is no evidence, but must not last */
#define STILL_SLOW              0.75  /* of the loss remains without it: it was not the cause */
#define MIN_BLAME_SHARE         0.2   /* of the culprits' traffic: with less it is a bystander */

/* Contention from the start, which has no baseline and shows only in levels */
#define SUSPICIOUS_MISS_RATIO   0.3   /* with fewer misses the victim's data mostly fits */
#define SUSPICIOUS_TRAFFIC      3     /* times the victim's, per CPU: equals accuse nobody, */
#define SUSPICIOUS_MPKI         2     /* ... and likewise per instruction */
#define CROWDING_RATIO          2     /* times the victim's traffic and its share of the cache */
#define SUSPICIOUS_MISS_COST    0.15  /* of its cycles, were every miss the suspect's doing */
#define SUSPICIOUS_FRAMES       3     /* in a row: levels are weak evidence */

/* The history as the baseline */
#define MIN_BASELINE_SECONDS        3     /* without the suspect: less may be a start-up */
#define ENOUGH_BASELINE_SECONDS     30    /* older times are more likely of another phase */

/* A probe, in pairs of moments with the suspect running and paused */
#define MIN_PROBE_PAIRS         12    /* fewer give no estimate of the noise */
#define MIN_PROBE_GAIN          0.04  /* a short pause gives back only a part of the loss */
#define PROBE_DEVIATIONS        4     /* standard errors: it is judged again after each pair */
// clang-format on
