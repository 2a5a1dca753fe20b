#pragma once
// Everything that a program needs to write a model, fit it and read the result.

// IWYU pragma: begin_exports
#include <bayesgpu/approximate.h>
#include <bayesgpu/criteria.h>
#include <bayesgpu/data.h>
#include <bayesgpu/diagnostics.h>
#include <bayesgpu/distributions.h>
#include <bayesgpu/export.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/graph.h>
#include <bayesgpu/inspect.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/loops.h>
#include <bayesgpu/mcmc.h>
#include <bayesgpu/model.h>
#include <bayesgpu/multivariate.h>
#include <bayesgpu/options.h>
#include <bayesgpu/plots.h>
#include <bayesgpu/predict.h>
#include <bayesgpu/read_data.h>
#include <bayesgpu/report.h>
#include <bayesgpu/run_info.h>
#include <bayesgpu/store.h>
#include <bayesgpu/summary.h>
#include <bayesgpu/system.h>
#include <bayesgpu/tensor_functions.h>
#include <bayesgpu/variable.h>
// IWYU pragma: end_exports
