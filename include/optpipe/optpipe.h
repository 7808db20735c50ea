// All of optpipe's public API.
#ifndef OPTPIPE_OPTPIPE_H
#define OPTPIPE_OPTPIPE_H

#include "optpipe/bisect.h"
#include "optpipe/build.h"
#include "optpipe/call.h"
#include "optpipe/check.h"
#include "optpipe/diff.h"
#include "optpipe/infer.h"
#include "optpipe/inputs.h"
#include "optpipe/inspect.h"
#include "optpipe/io.h"
#include "optpipe/job.h"
#include "optpipe/opset.h"
#include "optpipe/parts.h"
#include "optpipe/pipeline.h"

#endif
