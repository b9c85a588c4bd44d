# Rscript mclust_choose.R FILE
# Prints the seconds for K = 1 to 4 with full, tied, diagonal and spherical covariances, and then
# the 16 log-likelihoods.
suppressMessages(library(mclust))
rows <- as.matrix(read.csv(commandArgs(trailingOnly = TRUE)[1]))
kinds <- c("VVV", "EEE", "VVI", "VII")
set.seed(1)
time <- system.time(bic <- mclustBIC(rows, G = 1:4, modelNames = kinds, verbose = FALSE))
sizes <- sapply(kinds, function(kind) sapply(1:4, function(k) nMclustParams(kind, ncol(rows), k)))
cat(time[["elapsed"]], sprintf("%.6f", (bic[, kinds] + sizes * log(nrow(rows))) / 2), "\n")
