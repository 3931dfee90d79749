// The fields of Counts in peers.py.
int n_rows, n_cells, n_hypotheses;
array[n_cells, n_rows] int yeses, answers;  // Transposed, so that they flatten as a matrix by row and cell does.
matrix[n_cells, n_hypotheses] inside, outside, covered;
vector[n_hypotheses] leaves;
vector[2] prior;
