# Rscript tabu.R TABLE OUT SCORE MAX_PARENTS: writes the arcs, and prints the search's seconds.
# With the score "bootstrap", MAX_PARENTS is the number of replicates, and the arcs the consensus.
suppressMessages(library(bnlearn))
given <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(given[1], colClasses = "factor", check.names = FALSE, na.strings = "")
if (given[3] == "default") {  # columns with fractions are continuous: bic-g, or bic-cg if mixed
  rows[] <- lapply(rows, function(column) {
    numbers <- suppressWarnings(as.numeric(as.character(column)))
    if (anyNA(numbers) || all(numbers == round(numbers))) column else numbers
  })
}
number <- as.numeric(given[4])
seconds <- system.time(
  graph <- switch(given[3],
    default = ,
    bic = tabu(rows),
    k2 = tabu(rows, score = "k2", maxp = number),
    bdeu = tabu(rows, score = "bde", iss = 1, maxp = number),
    bootstrap = suppressWarnings(averaged.network(boot.strength(rows, R = number, algorithm = "hc")))
  )
)[["elapsed"]]
if (!directed(graph)) graph <- cextend(graph, strict = FALSE)
write.csv(directed.arcs(graph), given[2], row.names = FALSE)
cat(seconds, "\n")
