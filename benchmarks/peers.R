# Rscript peers.R PEER FILE STARTS TOLERANCE REFITS
# Prints the seconds taken (without loading or reading) and the best log-likelihood.
given <- commandArgs(trailingOnly = TRUE)
peer <- given[1]
suppressMessages(library(peer, character.only = TRUE))
rows <- read.csv(given[2])
rows$tails <- rows$flips - rows$heads
starts <- as.integer(given[3])
tolerance <- as.numeric(given[4])
refits <- as.integer(given[5])

flexmix_fit <- function() {
  control <- list(tolerance = tolerance, iter.max = 100000, minprior = 0)
  model <- FLXMRglm(family = "binomial")
  if (is.null(rows$count)) {
    flexmix(cbind(heads, tails) ~ 1, data = rows, k = 2, model = model, control = control)
  } else {
    flexmix(cbind(heads, tails) ~ 1, data = rows, k = 2, model = model, control = control,
            weights = ~count)
  }
}
height <- function() {
  if (peer == "flexmix") return(flexmix_fit()@logLik)
  multmixEM(cbind(rows$heads, rows$tails), k = 2, epsilon = tolerance, maxit = 100000)$loglik
}

sink(nullfile())
set.seed(1)
if (refits > 0) {
  fit <- flexmix_fit()
  best <- fit@logLik
  seconds <- system.time(boot(fit, R = refits, sim = "parametric", initialize_solution = TRUE))[[3]]
} else {
  # Small jobs are repeated, so that R's first-call costs are not counted against it.
  times <- replicate(if (nrow(rows) < 1000 && is.null(rows$count)) 5 else 1, {
    set.seed(1)
    began <- Sys.time()
    best <<- max(replicate(starts, height()))
    as.numeric(Sys.time() - began, units = "secs")
  })
  seconds <- median(times)
}
sink()
cat(sprintf("%.6f %.8f\n", seconds, best))
