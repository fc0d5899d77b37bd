# Rscript hc.R TABLE OUT CONTINUOUS...: writes the arcs, and prints the search's processor time.
# The named columns are continuous and the others categorical, so the score is bic-cg.
suppressMessages(library(bnlearn))
given <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(given[1], colClasses = "factor", check.names = FALSE, na.strings = "")
for (name in given[-(1:2)]) rows[[name]] <- as.numeric(as.character(rows[[name]]))
seconds <- system.time(graph <- hc(rows))[["user.self"]]
write.csv(directed.arcs(graph), given[2], row.names = FALSE)
cat(seconds, "\n")
