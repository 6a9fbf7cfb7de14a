#include <cgperf/base.h>

const char *cgperf_version(void)
{
    return CGPERF_VERSION;
}
